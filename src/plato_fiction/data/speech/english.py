"""What English narration tells about who is speaking."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

from .english_cast import learn_cast
from .people import NOBODY, Mention, people_of
from .quotes import Parts
from .utterances import Utterance

_NOT_A_NAME = (
    r"(?:I|He|She|It|We|They|You|The|An?|His|Her|My|Our|Their|This|That|These|Those|There|Then|But|And|So|Yet|Now|When"
    r"|As|At|In|On|With|After|For|If|No|One|(?:Some|Every|No)(?:one|body|thing)?|What|Here|All|Both|Presently)\b"
)
_WORD = r"(?:[OD]['’])?[A-ZÀ-Þ][^\W\d_]++(?:-[^\W\d_]++){0,2}+"
_PARTICLE = "(?:de|van|von) (?:der? |la )?"
_NAME = (
    rf"(?!{_NOT_A_NAME})(?:(?:Mrs?|Ms|Dr|St|Mme|Mlle|M|Capt|Col|Prof)\. (?:{_PARTICLE})?)?+"
    rf"{_WORD}(?: (?:{_PARTICLE})?(?!{_NOT_A_NAME}){_WORD}){{0,2}}+"
)
_ARTICLE = "(?:[Tt]he|[Hh]is|[Hh]er|[Mm]y|[Oo]ur|[Tt]heir|[Aa]n?)"
_ADJECTIVE = "(?:old|young|little|poor|good|other|elder|younger|first|second|third|tall|fat)"
#: One more word belongs to a description if the tag stops there: said a deep voice, but not: said the man again.
_HEAD_NOUN = r"(?: (?!again|aloud|aside|now|then|too|once|together|said|[a-z]*(?:ly|ing|ed)\b)[a-z]{3,}+(?=[,.;:]|$))?"
_PERSON = (
    rf"(?P<who>(?:I|[Hh]e|[Ss]he)\b|(?:(?:[Tt]he|{_ADJECTIVE}) )?{_NAME}"
    rf"|{_ARTICLE} (?:{_ADJECTIVE} ){{0,2}}[a-z]++(?:-[a-z]++)?+{_HEAD_NOUN})"
    r"(?!['’]s\b)"
)
# Right after a quotation, nearly any verb in the past tense is a way of speaking.
_VERB = (
    r"(?:said|[a-z]++(?<=ed)|says?|began|went on|spoke|told|sang|quoth|(?:put|broke|cut|burst) (?:in|out)"
    r"|asks?|answers?|repl(?:y|ies)|cries|adds|whispers|shouts|tells?|continues)\b"
)
_START = r"[\s,;(—–-]*+"
_VERB_FIRST = re.compile(
    rf"{_START}(?:[a-z]++(?<=ly) )?{_VERB}(?: (?:in|out|up))? (?:(?:the|our|my|his|her) [a-z]++ (?={_NAME}))?{_PERSON}"
)
_PERSON_FIRST = re.compile(rf"{_START}{_PERSON} (?:(?:had|would|then|now|at last|[a-z]++(?<=ly)) ){{0,2}}{_VERB}")
_SUBJECT = re.compile(
    rf"{_START}(?:(?:But|And|So|Then|Now|Here|At last|At length|[A-Z][a-z]++(?<=ly)),? "
    rf"|(?:After|As|At|In|On|With|When|For|[A-Z][a-z]++(?<=ing))\b[^,.]{{0,60}}+, )?{_PERSON}"
)
#: Her colour rose. Archer's face fell.
_OWNER = re.compile(
    rf" ?(?:(His|Her|My)|({_NAME})['’]s) (?:face|eyes?|voice|tone"
    r"|lips|mouth|smile|gaze|look|heart|hands?|brows?|colou?r)\b"
)
_OWNERS = {"His": "he", "Her": "she", "My": "I"}
_SENTENCE_END = re.compile(r"[.!?](?<!\bMr.)(?<!\bMrs.)(?<!\b[DS][rt].)(?<!\b[A-Z].) ++(?=[A-Z])")
_ADDRESS = re.compile(r", (?:my )?(?:dear(?:est)? )?([A-Z](?:rs?\. [A-Z])?[a-z]++(?: [A-Z][a-z]++)?)(?=[,.?!;]|$)")
_SAYING = (
    r"(?:said|says?|saying|cried|asked|answered|replied|added|exclaimed|whispered|shouted|murmured|continued|went on"
    r"|observed|remarked|rejoined|returned|called)"
)
_SAYS = re.compile(rf"\b{_SAYING} $")
_ANNOUNCES = re.compile(rf"\b{_PERSON} (?:(?:had|then|only|[a-z]++(?<=ly)) )?{_SAYING}\b")
_THINKS = re.compile(r"\W{0,3}(?:\w{1,20} )?thought\b")
_GOES_ON = re.compile("continued|added|went on|resumed|pursued")
_REPLIES = re.compile(r"\W{0,3}(?:[\w.]{1,20} ){0,2}(?:replied|answered|retorted|rejoined)")
_ANSWER = re.compile(r"(?:Oh[,!]? )?(?:[Yy]es|[Nn]o|Not|Of course|Certainly|Because|I don.t know)\b")
#: A speech that resumes like this was broken where no comma belongs: "This," he said, "is my son."
_MID_CLAUSE = re.compile(r"(?:is|are|was|were|has|of|to|than|that (?:I|you|he|she|it|we|they|the|there))\b[^?]*$")
_NEW_SENTENCE = re.compile(rf"(?!I\b){_NOT_A_NAME}")
_STOPS = (".", "!", "?", "…")


def _tagged(narration: str) -> str:
    """The words that name the speaker, if the narration opens with a speech tag."""
    tag = _VERB_FIRST.match(narration) or _PERSON_FIRST.match(narration)
    return tag["who"] if tag else ""


class English:
    """A `Language` that knows the speakers of one book. In other tongues it finds no tags, leaving turn-taking."""

    space = " "
    density = 1.0
    stranger = "Speaker {}"

    def __init__(self, paragraphs: Iterable[Parts]) -> None:
        self._tagged = cache(_tagged)
        tags: list[str] = []
        narration = [""]
        for parts in paragraphs:
            narration += parts[::2]
            tags += filter(None, map(self._tagged, parts[2::2]))
        self._cast = learn_cast(Counter(tags), "\n".join(narration))
        self.people = people_of(self._cast)

    def is_speech(self, before: str, quotation: str, after: str, resumed: bool) -> bool:
        if "thought" in after and _THINKS.match(after):
            return False
        if not before:
            return True
        if before[-2:-1].isalpha() and not _SAYS.search(before[-12:]):  # In mid-sentence, only a whole sentence is.
            return (resumed or quotation[0].isupper()) and quotation.endswith(_STOPS) and quotation.count(" ") > 2
        return resumed or (not quotation[0].islower() and (not quotation[-1].isalnum() or bool(self._tagged(after))))

    def speaker(self, before: str, quotation: str, after: str) -> Mention:
        who = self._tagged(after)
        new_sentence = quotation[-1] == "." and after[1:2].isupper()  # "Go." Kemp stared.
        if who and (not new_sentence or after.startswith(f" {who} said")):
            return self._cast.get(who, NOBODY)
        if not self.leads_in(before):
            return NOBODY
        sentence = self._untagged_end(before)
        for who in reversed(_ANNOUNCES.findall(sentence[-100:])):
            if who in self._cast:
                return self._cast[who]
        return self.actor(before)

    def actor(self, narration: str) -> Mention:
        sentence = self._untagged_end(narration)
        if owner := _OWNER.match(sentence):
            return self._cast.get(owner[2] or _OWNERS[owner[1]], NOBODY)
        subject = _SUBJECT.match(sentence)
        return self._cast.get(subject["who"], NOBODY) if subject else NOBODY

    def _untagged_end(self, narration: str) -> str:
        """The last sentence, less any tag that belongs to the speech before."""
        *earlier, sentence = _SENTENCE_END.split(narration[-300:])
        who = "" if narration[:1].isalpha() else self._tagged(narration)  # A letter starts a paragraph, not a tag.
        return sentence.partition(who)[2] if who and not earlier and len(narration) <= 300 else sentence

    def addressee(self, speech: str) -> Mention:
        for name in _ADDRESS.findall(speech):
            if name in self._cast:
                return self._cast[name]
        return NOBODY

    def leads_in(self, narration: str) -> bool:
        return narration.rstrip(" -—").endswith((",", ":"))

    def keeps_floor(self, narration: str) -> bool:
        return not narration.isspace()

    def goes_on(self, tag: str) -> bool:
        return bool(_GOES_ON.search(tag, 0, 40))

    def answers(self, previous: Utterance, utterance: Utterance) -> bool:
        is_answer = _ANSWER.match(utterance.pieces[0]) or _REPLIES.match(utterance.tag)
        return bool(is_answer) and previous.pieces[-1].endswith("?")

    def mend(self, speech: str, narration: str, rest: str) -> str:
        if speech[-1] in _STOPS:
            return speech
        if rest and (rest[0].islower() or not (narration.rstrip().endswith(_STOPS) or _NEW_SENTENCE.match(rest))):
            return speech.removesuffix(",") if _MID_CLAUSE.match(rest) else speech
        words = speech.rstrip("'’\"”_")
        inner_marks, words = speech[len(words) :], words.rstrip(",;: ").rstrip()
        return words + ("." if words[-1:].isalnum() or words.endswith(("'", "’", ")", "_")) else "") + inner_marks
