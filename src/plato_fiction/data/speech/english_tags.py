"""English speech tags: "said Ann", "the doctor replied"."""

import re

from .english_words import CAPITALS, NOT_A_NAME

_NAME = rf"(?!{NOT_A_NAME}){CAPITALS}"
_ARTICLE = "(?:[Tt]he|[Hh]is|[Hh]er|[Mm]y|[Oo]ur|[Tt]heir|[Aa]n?)"
ADJECTIVE = "(?:old|young|little|poor|good|other(?= (?:man|woman|girl|boy))|elder|younger|first|second|third|tall|fat)"
#: One more word belongs to a description if the tag stops there: said a deep voice, but not: said the man again.
_HEAD_NOUN = (
    r"(?: (?!again|aloud|aside|now|then|too|once|together|said|with|after|before|[a-z]*(?:ly|ing|ed)\b)"
    r"[a-z]{3,}+(?=[,.;:]|$))?"
)
_PERSON = (
    rf"(?P<who>(?:I|[Hh]e|[Ss]he)\b|(?:(?:[Tt]he|{ADJECTIVE}) )?{_NAME}"
    rf"|{_ARTICLE} (?:{ADJECTIVE} ){{0,2}}[a-z]++(?:-[a-z]++)?+{_HEAD_NOUN})"
    r"(?!['’]s\b)"
)
# Right after a quotation, nearly any verb in the past tense is a way of speaking.
_VERB = (
    r"(?:said|[a-z]++(?<=ed)|says?|began|went on|spoke|told|sang|quoth|(?:put|broke|cut|burst) (?:in|out)"
    r"|asks?|answers?|repl(?:y|ies)|cries|adds|whispers|shouts|tells?|continues)\b"
)
SAYING = (
    r"(?:said|says?|saying|cried|asked|answered|replied|added|adding|exclaimed|whispered|shouted|murmured|continued"
    r"|went on|observed|remarked|rejoined|returned|called|began|resumed|proceeded|pursued|spoke|[ie]nquired|demanded"
    r"|interrupted|repeated|muttered|declared|explained|suggested|retorted|protested|insisted|urged|broke (?:in|out))"
)
SPEAKS = re.compile(rf"\b{SAYING}\b(?! (?:nothing|no more|not|that)\b)(?!(?<=began|urned) to )")
#: Her colour rose. Archer's face fell.
OWNS = re.compile(
    r"(?:['’]s)? (?:\w+ )?(?:face|eyes?|voice|tone|lips|mouth|smile|gaze|look|heart|hands?|brows?|countenance"
    r"|expression|manner|colou?r|answer|reply)\b"
)
PRONOUNS = {"he": "he", "she": "she", "i": "I", "his": "he", "her": "she", "my": "I", "him": "he", "me": "I"}

_START = r"[\s,;(—–-]*+"
_VERB_FIRST = re.compile(
    rf"{_START}(?:[a-z]++(?<=ly) )?{_VERB}(?: (?:in|out|up))? (?:(?:the|our|my|his|her) [a-z]++ (?={_NAME}))?{_PERSON}"
)
_PERSON_FIRST = re.compile(rf"{_START}{_PERSON} (?:(?:had|would|then|now|at last|[a-z]++(?<=ly)) ){{0,2}}{_VERB}")
_WAS_THE_REPLY = re.compile(
    r" was (?:(his|her|my)|([A-Z][\w. ]{1,30})['’]s) (?:\w+ )?(?:answer|re\w+|comment|question)"
)
_PERSON_SAYS = re.compile(rf"\b{_PERSON} (?:(?:had|then|only|thus|could|[a-z]++(?<=ly)) )?{SAYING}\b")
_NO_SUBJECT = re.compile(r"\b(?:as|what|which|of|to|at) \Z")
_BEFORE_NAME = re.compile(rf"^(?:[Tt]he|{ADJECTIVE}) ")


def tagged(narration: str) -> str:
    """The words that name the speaker, if the narration opens like a speech tag."""
    if reply := _WAS_THE_REPLY.match(narration):
        return reply[2] or PRONOUNS[reply[1]]
    tag = _VERB_FIRST.match(narration) or _PERSON_FIRST.match(narration)
    if not tag:
        return ""
    who = _plain(tag["who"])
    if who.islower() and " " in who:
        owner = who.partition(" ")[0]
        if owner in PRONOUNS and OWNS.match(who, len(owner)):
            return PRONOUNS[owner]
        if tag.re is _PERSON_FIRST and not SPEAKS.search(tag[0]):  # The door opened.
            return ""
    return who


def is_tag(who: str, quotation: str, after: str) -> bool:
    """Whether what opens like a tag is one, and not a new sentence: "Go." Kemp stared."""
    if quotation.endswith(",") or not after[1:2].isupper():
        return True
    if quotation.endswith("."):
        return after.startswith(f" {who} said")
    stops_at_verb = after[len(who) + 2 : len(who) + 20].partition(" ")[0].endswith((".", ","))
    return stops_at_verb or who == "I" or bool(SPEAKS.search(after, 0, len(who) + 35))


def announced(sentence: str) -> str:
    """The words that name the speaker in a sentence that leads up to speech: "and Ann quietly added:"."""
    sentence = sentence[-100:]
    says = [*_PERSON_SAYS.finditer(sentence)]
    return _plain(says[-1]["who"]) if says and not _NO_SUBJECT.search(sentence, 0, says[-1].start()) else ""


def _plain(who: str) -> str:
    """A name without the words before it, or a description or pronoun as it is in mid-sentence."""
    if who.rpartition(" ")[2].islower() or who in ("He", "She") or who[1:].startswith("he young "):
        return who.lower()
    return _BEFORE_NAME.sub("", who)
