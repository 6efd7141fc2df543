"""From the last message of a conversation to a question that stands alone, if it may be about the books."""

import re
from dataclasses import dataclass

from ...text.search import terms
from ...text.words import count_words, has_japanese
from .names import People, mentions, people_in, usual_name

#: Of a longer message only the end is searched for, which is where its question is.
LONGEST = 200
#: How much the words of the question before count in a follow-up.
EARLIER_WEIGHT = 0.5
#: The reranker's log-odds that the best passage must reach. The less a message sounds like the books, the higher.
SURELY, LIKELY, POSSIBLY, UNLIKELY = -7.0, -1.0, 2.0, 4.0

_INTRODUCED = re.compile(
    r"(?:[Yy]ou are|[Yy]ou['’]re|I am|[Nn]ame is) (?:the )?((?:(?:Mrs?|Dr)\. )?[A-Z][\w-]*(?: [A-Z][\w-]*){0,3})"
    r"|(?:あなた|私)は([^\s、。]{1,30}?)(?:です|だ|として)"
)
_TITLE = r"(?:(?:my )?dear |(?:mr|mrs|dr|m)\.? |miss |monsieur |captain )"
_COURTESY = re.compile(
    r"\b(?:(?:can|could|would|will) you )?(?:please )?(?:tell|remind) (?:me|us)\b|\bdo you (?:know|remember|recall)\b"
    r"|(?:教えて|聞かせて|話して)(?:ください|下さい)?|(?:覚えて|知って)(?:います|る)か?",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"[?？]|(?:^|[.!,] )(?:(?:and|but|so|please) )?(?:wh(?:o|om|ose|at|ich|en|ere|y)|how|did|does|was|were|describe"
    r"|explain|summari[sz]e|go on)\b|(?:か|の|だっけ)。?$|誰|なぜ|どうして|説明して",
    re.IGNORECASE,
)
_YOU = re.compile(r"\byou(?P<own>r)?\b|あなた|貴方|(?<![一-鿿ァ-ヶー])君(?=[はがのを])", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:he|him|she|(?P<own>his|her))\b|彼女|彼|その人", re.IGNORECASE)
_REFERS_BACK = re.compile(
    rf"{_PRONOUN.pattern}|\b(?:they|them|their)\b|(?<!is )\bit\b(?! take)|\b(?:that|there|then|next|more)\W*$"
    r"|それ(?![でじ]は|じゃ)|その|そこ",
    re.IGNORECASE,
)
_OWN_LIFE = re.compile(r"\b(?:i|my|our|we)\b[^.!:]*\W*$", re.IGNORECASE)
_OPINION = re.compile(
    r"\b(?:(?:do|would) you (?:think|believe|feel|like|prefer|say|do)|should)\b|思(?:う|います)", re.IGNORECASE
)
_PAST = re.compile(r"\b(?:did|was|were|had)\b|[っしいえけれ]た|んだ", re.IGNORECASE)
#: "Which pirate fell from the mast?" takes a story for granted, and "How many hours are in a day?" does not.
_DEFINITE = re.compile(r"\bthe\b|(?<=[a-z] )[A-Z][a-z]|^[Ww]ho\b")
_SMALL_TALK = frozenset(terms("name today like think feel favourite favorite 名前 今日 元気 好き"))


@dataclass(frozen=True)
class Query:
    #: What the reranker reads.
    text: str
    #: What else BM25 looks for.
    earlier: str = ""

    def weights(self) -> dict[str, float]:
        return dict.fromkeys(terms(self.earlier), EARLIER_WEIGHT) | dict.fromkeys(terms(self.text), 1.0)


class Question:
    """A user's message, without its courtesies, and with "you" as the character that `persona` introduces."""

    def __init__(self, content: str, persona: str, people: People) -> None:
        content, self._people = content.strip()[-LONGEST:], people
        self.asks = bool(_ASKS.search(content) or _COURTESY.search(content))
        introduced = ("".join(groups) for groups in _INTRODUCED.findall(persona[:2000]))
        full_name = next((name for name in introduced if people_in(name, people)), "")
        if full_name:
            names = "|".join(re.escape(name) for _, name in mentions(full_name, people))
            called = f"{_TITLE}{{0,2}}(?:(?:{names}) ?){{1,3}}(?:さん|君|様|先生)?"
            content = re.sub(rf"(?i)^{called}[,、]|[,、] ?{called}(?=[,.!?、。！？]|$)", "", content)
        self._said = self.text = _COURTESY.sub("", content).strip(" ,、")
        if full_name:
            character = usual_name(people_in(full_name, people), people)
            self.text = _YOU.sub(lambda you: _in_place_of(you, character), self._said)

    def bar(self) -> float | None:
        """How relevant a passage must be for this message taken alone, or None if none would do."""
        if not self.asks or _SMALL_TALK.issuperset(terms(self._said)):
            return None
        is_own = _OWN_LIFE.search(self._said)
        if people_in(self._said, self._people):
            return UNLIKELY if is_own else SURELY
        if is_own or (_OPINION.search(self._said) and not _PAST.search(self._said)):
            return None
        if self.text != self._said:  # It is put to a character.
            return LIKELY if _PAST.search(self._said) else POSSIBLY
        if _YOU.search(self._said):
            return UNLIKELY
        return LIKELY if _DEFINITE.search(self._said) or has_japanese(self._said) else UNLIKELY

    def leans_back(self) -> bool:
        """Whether it makes sense only after the question before: "Why?", or a pronoun that comes before any name."""
        if not self.asks or _OWN_LIFE.search(self._said):
            return False
        first_name, _ = next(mentions(self._said, self._people), (len(self._said), ""))
        if found := _REFERS_BACK.search(self._said):
            return found.start() < first_name
        is_bare = not terms(self._said) or count_words(self._said) <= 3
        return is_bare and first_name == len(self._said) and not _YOU.search(self._said)

    def after(self, earlier: Query, reply: str) -> Query:
        """This as a follow-up. A pronoun is taken for whom the reply brought up, or else whom the question named."""
        asked_about = people_in(earlier.text, self._people)
        brought_up = [name for name in people_in(reply[:LONGEST], self._people) if name not in asked_about]
        text = self.text
        if subjects := brought_up or asked_about:
            text = _PRONOUN.sub(lambda pronoun: _in_place_of(pronoun, subjects[0]), text, count=1)
        if text == self.text or not terms(self.text):
            text = f"{earlier.text[-LONGEST:]} {text}"
        return Query(text, earlier.text)


def _in_place_of(pronoun: re.Match[str], name: str) -> str:
    return f"{name}'s" if pronoun["own"] else name
