"""What English narration tells about who is speaking."""

import re
from collections.abc import Hashable, Sequence
from functools import cache
from itertools import pairwise

from .aliases import Line
from .english_cast import Cast
from .english_names import Names
from .english_tags import ADJECTIVE, OWNS, PRONOUNS, SAYING, SPEAKS, announced, is_tag, tagged
from .english_words import CAPITALS, ELDERS, NOT_A_NAME, gender_of, stands_in
from .people import NOBODY, STRANGERS, Mention
from .quotes import Parts
from .utterances import Utterance

_SENTENCE_END = re.compile(r"[.!?](?<!\bMr.)(?<!\bMrs.)(?<!\b[DS][rt].)(?<!\b[A-Z].) ++(?=[A-Z])")
#: The end of a sentence or, after a space or a dash, a pronoun, a description, a stranger or a name.
_IN_NARRATION = re.compile(
    r"[.!?\n —](?:(?<=[.!?\n])"
    rf"|([Hh](?:e|is|er)|[Ss]he|I|[Mm][ye])\b|([Tt]he (?:{ADJECTIVE} )?[a-z]++)"
    r"|([Aa]n? (?:[a-z-]++,? ){0,3}?(?:(?:wo|gentle|police)?man|lady|girl|boy|fellow|maid|lad|stranger|servant))\b"
    rf"|({CAPITALS}))"
)
#: What stands before someone who is not the subject.
_OBLIQUE = re.compile(r"\b(?:to|at|of|with|by|from|on|upon|in|towards?|about|than|like|for|saw|told|[a-z]{2}ed) \Z")
#: What stands before the subject of a new clause. A bare comma only may.
_NEW_CLAUSE = re.compile(r"(?:[;:]|[,;] (?:and|but|so|for|yet|till|until|when)(?: then| when)?|(,)) \Z")
_SUBORDINATE = re.compile(r" ?(?:When|As|While|After|Before|If|Though|Although|Since)\b")
_AND = re.compile(r"[,;] (?:and|but) ")
_POLITE_ADDRESS = re.compile(
    r", (?:my )?(?:dear |old |good )?"
    r"(sir|madam|ma'am|miss|fellow|boy|man|chap|girl|mamm?a|papa|mother|father|aunt|uncle)[,.?!;]"
)
_ANNOUNCES = re.compile(r"(?:went on|continued|resumed|proceeded|spoke|began|interposed)\b[^,.;]{0,40}\.$")
_STANDS_FOR_REPLY = re.compile(
    r"\b(?:nodded|bowed|shook h\w+ head|silent|silence|nothing|assent\w*|agreed|thanked|acquiesced|admitted|confessed"
    r"|no (?:answer|reply)|not (?:answer|reply|speak|know)|could (?:not|only)|listened|blushed|colou?red|assured"
    r"|told h|explained|promised|said|replied|answered)\b"
)
_SAYS = re.compile(rf"\b{SAYING} $")
_THINKS = re.compile(r"\W{0,3}(?:\w{1,20} )?thought\b")
#: What leads up to a letter or a thought.
_UNSPOKEN = re.compile(
    r"(?:as follows|\b(?:thought|wrote|written|ran|read)(?: to \w+self| thus)?"
    r"|\b(?:letter|note|words|lines)\b[^.,]{0,30}(?=:))[,:—\s-]+$"
)
_HANDS_OVER = re.compile(rf" (?:who|while|which|whereupon|and [A-Z]\w+) (?:[^.]{{0,60}} )?{SAYING}\b[^.]*$")
_GOES_ON = re.compile("continued|added|went on|resumed|pursued|proceeded|presently|after a|again")
_REPLIES = re.compile(r"\W{0,3}(?:[\w.]{1,20} ){0,2}(?:replied|answered|retorted|rejoined)")
_ANSWER = re.compile(r"(?:Oh[,!]? )?(?:[Yy]es|[Nn]o|Not|Of course|Certainly|Because|I don.t know)\b")
#: A speech that resumes like this was broken where no comma belongs: "This," he said, "is my son."
_MID_CLAUSE = re.compile(r"(?:is|are|was|were|has|of|to|than|that (?:I|you|he|she|it|we|they|the|there))\b[^?]*$")
_NEW_SENTENCE = re.compile(rf"(?!I\b){NOT_A_NAME}")
#: Splitting bytes is several times faster than matching words.
_BARE_WORDS = bytes.maketrans(b',.;:-_()"', b" " * 9).lower()
_STOPS = (".", "!", "?", "…")
#: No more of a sentence than this is read for its subject.
_SENTENCE = 300


@cache
def _polite(word: str) -> Mention:
    return Mention(gender=gender_of(word), is_elder=word in ELDERS and word != "sir")


class English:
    """A `Language` that knows the speakers of one book. In other tongues it finds no tags, leaving turn-taking."""

    space = " "
    density = 1.0
    stranger = "Speaker {}"
    names_listener = 0.2

    def __init__(self, paragraphs: Sequence[Parts]) -> None:
        self._tagged, self._narrated = cache(tagged), cache(self._read_people)
        spoken = [parts for parts in paragraphs if len(parts) > 1]
        tags = [next(filter(None, map(self._tag, parts[1::2], parts[2::2], strict=False)), "") for parts in spoken]
        narration = "\n".join(["", *(piece for parts in paragraphs for piece in parts[::2])])
        self._names = Names(narration, "\n".join(piece for parts in spoken for piece in parts[1::2]), tags)
        replies = [len(last) > 1 and not parts[0] for last, parts in pairwise([[""], *paragraphs]) if len(parts) > 1]
        self._cast = Cast(list(map(self._line, tags, spoken, replies, strict=True)), self._names)
        self.people, self._mentions = self._cast.people, self._cast.mentions

    def _tag(self, quotation: str, after: str) -> str:
        who = self._tagged(after)
        return who if who and is_tag(who, quotation, after) else ""

    def _line(self, who: str, parts: Parts, is_reply: bool) -> Line:
        line = Line(who, [], [], is_reply)
        for piece in parts[1::2]:
            for name, is_address in self._names.said(piece.strip()).items():
                line.named.append(name)
                if is_address and not piece.startswith(name):  # There it may be any exclamation.
                    line.addressed.append(name)
        return line

    def is_speech(self, before: str, quotation: str, after: str, resumed: bool) -> bool:
        if "thought" in after and _THINKS.match(after):
            return False
        if not before:
            return True
        if not before.endswith(". ") and _UNSPOKEN.search(before[-50:]):
            return False
        if before[-2:-1].isalpha() and not _SAYS.search(before[-12:]):  # In mid-sentence, only a whole sentence is.
            return (resumed or quotation[0].isupper()) and quotation.endswith(_STOPS) and quotation.count(" ") > 2
        return resumed or (not quotation[0].islower() and (not quotation[-1].isalnum() or bool(self._tagged(after))))

    def speaker(self, before: str, quotation: str, after: str) -> Mention:
        if who := self._tag(quotation, after):
            return self._cast.describe(who) if who.islower() else self._mentions.get(who, NOBODY)
        who = announced(self._untagged_end(before)) if self.leads_in(before) else ""
        return self._cast.describe(who) if who.islower() and stands_in(who) else self._mentions.get(who, NOBODY)

    def actor(self, narration: str) -> Mention:
        sentence = self._untagged_end(narration)
        if len(narration) <= _SENTENCE and not sentence.lstrip()[:1].isupper():  # It finishes the last tag.
            clause = _AND.search(sentence)
            if not (clause and self.leads_in(sentence)):
                return NOBODY
            sentence = sentence[clause.start() :]
        return next((person for person, is_subject in reversed(self.narrated(sentence)) if is_subject), NOBODY)

    def next_actor(self, narration: str) -> Mention:
        return next((person for person, is_subject in self.narrated(narration[:25])[:1] if is_subject), NOBODY)

    def _untagged_end(self, narration: str) -> str:
        """The last sentence, less any tag that belongs to the speech before."""
        *earlier, sentence = _SENTENCE_END.split(narration[-_SENTENCE:])
        if earlier or narration[:1].isalpha() or len(narration) > _SENTENCE:  # A letter starts a paragraph.
            return sentence
        return sentence.partition(who)[2] if (who := self._tagged(narration)) else sentence

    def narrated(self, narration: str) -> list[tuple[Mention, bool]]:
        return self._narrated(narration)  # Most of it is the same few tags.

    def _read_people(self, narration: str) -> list[tuple[Mention, bool]]:
        found = []
        has_subject, sentence = False, 0
        narration = " " + narration.replace("\n", "\n ")
        for match in _IN_NARRATION.finditer(narration):
            pronoun, description, stranger, run = match.groups()
            if pronoun:
                person = self._mentions[PRONOUNS[word := pronoun.lower()]]
                acts = word in ("he", "she", "i") or (pronoun != word and bool(OWNS.match(narration, match.end())))
            elif stranger:
                person, acts = STRANGERS[gender_of(stranger.rpartition(" ")[2]) or "male"], _acts(match)
            elif description or run:
                person = self._mentions.get(self._names.within(run) if run else description.lower(), NOBODY)
                acts = person is not NOBODY and _acts(match)
            else:
                has_subject, sentence = False, match.end()
                continue
            if acts or person.label or stranger:
                found.append((person, acts and (not has_subject or _opens_clause(match, sentence))))
                has_subject = has_subject or acts
        return found

    def named(self, speech: str) -> tuple[list[Mention], list[Mention]]:
        addressed: dict[Mention, None] = {}
        spoken_of: dict[Mention, None] = {}
        for name, is_address in self._names.said(speech).items():
            if name in self._mentions:
                (addressed if is_address else spoken_of)[self._mentions[name]] = None
        if polite := _POLITE_ADDRESS.search(speech):
            addressed[_polite(polite[1])] = None
        return list(addressed), [person for person in spoken_of if person not in addressed]

    def voice(self, speech: str) -> str:
        return ""

    def habits(self, speech: str) -> Sequence[Hashable]:
        return speech.encode().replace(b"?", b" ? ").replace(b"!", b" ! ").translate(_BARE_WORDS).split()

    def leads_in(self, narration: str) -> bool:
        return narration.rstrip(" -—").endswith((",", ":")) or bool(_ANNOUNCES.search(narration[-60:]))

    def stands_for_reply(self, narration: str) -> bool:
        return len(narration) < _SENTENCE and bool(_STANDS_FOR_REPLY.search(narration))

    def keeps_floor(self, narration: str) -> bool:
        # A quotation straight after a full stop, with no space, has lost its paragraph break.
        return not (narration.isspace() or narration.endswith(".") or _HANDS_OVER.search(narration[-_SENTENCE:]))

    def goes_on(self, tag: str) -> bool:
        return bool(_GOES_ON.search(tag, 0, 40))

    def answers(self, previous: Utterance, utterance: Utterance) -> bool:
        is_question = previous.pieces[-1].endswith("?")
        return is_question and bool(_ANSWER.match(utterance.pieces[0]) or _REPLIES.match(utterance.tag))

    def mend(self, speech: str, narration: str, rest: str) -> str:
        if speech[-1] in _STOPS:
            return speech
        if rest and (rest[0].islower() or not (narration.rstrip().endswith(_STOPS) or _NEW_SENTENCE.match(rest))):
            return speech.removesuffix(",") if _MID_CLAUSE.match(rest) else speech
        words = speech.rstrip("'’\"”_")
        inner_marks, words = speech[len(words) :], words.rstrip(",;: ").rstrip()
        return words + ("." if words[-1:].isalnum() or words.endswith(("'", "’", ")", "_")) else "") + inner_marks


def _acts(person: re.Match[str]) -> bool:
    """Whether a name or a description stands where the subject of a clause would."""
    text, start, end = person.string, person.start() + 1, person.end()
    if text.startswith(("'", "’"), end):
        return bool(OWNS.match(text, end))
    return text.startswith(", who", end) or not _OBLIQUE.search(text, max(0, start - 10), start)


def _opens_clause(subject: re.Match[str], sentence: int) -> bool:
    """Whether a later subject takes the sentence over from the first."""
    text, start, end = subject.string, subject.start() + 1, subject.end()
    clause = _NEW_CLAUSE.search(text, max(0, start - 18), start)
    if not clause or not clause[1]:
        return bool(clause) or text.startswith(", who", end)
    return bool(subject[1] or SPEAKS.match(text, end + 1) or _SUBORDINATE.match(text, sentence))
