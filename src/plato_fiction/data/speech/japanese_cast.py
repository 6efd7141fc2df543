"""The people of a Japanese book, found without a dictionary."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache

from .aliases import Figure, Line, Roster
from .people import HE, NOBODY, SHE, Mention, Person
from .quotes import Parts

KANJI = "一-鿿々〆ヶ"
_TITLES = "さん|さま|ちゃん|くん|どん|君|様|氏|先生"
#: A noun that might be a person: a word usually spelt in hiragana, or a run of kanji, katakana or initials.
_NOUN = (
    "(?:わたく?し|あたし|ぼく|おれ|お(?:かあ|とう|じい|ばあ|にい|ねえ|じ|ば)さん|[よとみはゆさふま][ぁ-ん]子"
    f"|お?[{KANJI}ァ-ーＡ-ＺA-Z]{{1,12}}+(?:さん|さま|ちゃん|くん|どん)?)(?!たち|達|[ら等][はがものにを])"
)
_NOUNS, _SUBJECT = re.compile(_NOUN), re.compile(f"({_NOUN})([はがも])")
_PLAIN_TAG = re.compile(f"(?:と|って)、?({_NOUN})[はが]")
#: What sets off a name by which someone is addressed.
_BEFORE_ADDRESS = re.compile("(?:^|[、。！？…\\s]|ねえ|なあ|おい|[まさ][あアぁァ])\\Z")
_AFTER_ADDRESS = re.compile("や?(?:[、。！？…]|$)")
_TITLE = re.compile(f"(?<=.)(?:{_TITLES})$")
#: What may cling to a name without changing who is meant.
_TRIMMINGS = re.compile(f"^[お御](?=.)|(?<=.)(?:自身|{_TITLES})$")
_NOT_PEOPLE = re.compile(
    "(?:今|時|声|顔|眼|目|口|手|首|気|心|頭|胸|涙|言葉|調子|様子|答|話|事|方|中|後|頃|日|晩|何|誰|度|最初|問題|態度|場合|意味"
    "|達|[二三四両]人|一同|皆|皆さん|我々|吾々|自身|貴方|^お?[実人家外前上今朝夜空風雨道君])$"
    "|^(?:突然|一寸|時々|始終|今度|平生|結局|全然|オイ)"
)
_FEMALE = re.compile(
    "(?:[子代江枝美乃母姉妹妻娘嫂女婆嬢奥]|夫人|細君|[ァ-ー]{2}[ァアカサタナマヤラダャ])(?:さん|さま|ちゃん|様)?$|^お(?![父兄爺]).$"
)
_MALE = re.compile(
    "(?:[郎助介吉夫雄男蔵平太作彦父兄弟爺]|(?<!細)君|くん|[ァ-ー]{2}(?:フ|スキ[イー]))(?:さん|さま|ちゃん|様)?$"
)
_FIRST_PERSON = ["私", "わたし", "わたくし", "あたし", "僕", "ぼく", "俺", "おれ", "自分", "余", "吾輩"]
#: Words that most often stand in for someone who has a name.
_STAND_INS = {
    "彼": HE,
    "彼女": SHE,
    "相手": Mention("相手"),
    **{word: Mention(word, "male") for word in ["男", "夫", "少年", "青年"]},
    **{word: Mention(word, "female") for word in ["女", "妻", "少女", "娘", "令嬢"]},
}
_FAMILY = ["父", "母", "兄", "弟", "姉", "妹", "主人", "老人", "細君", "夫人"]


class Cast:
    """A noun counts as a person if it has a title, or keeps standing where speakers do."""

    def __init__(self, paragraphs: Sequence[Parts], leads_in: Callable[[str], bool]) -> None:
        points: Counter[str] = Counter()
        tags: list[str] = []
        for parts in paragraphs:
            found = [tag[1] for tag in map(_PLAIN_TAG.match, parts[2::2]) if tag]
            points.update(found * 3)
            for narration in parts[::2]:
                if (subject := _SUBJECT.match(narration)) and subject[2] == "は":
                    points[subject[1]] += 2 if leads_in(narration) else 1
                    found += [subject[1]] * (leads_in(narration) and narration is not parts[-1])
            tags += found[:1] or [""]
        spoken = [(who, parts[1::2]) for who, parts in zip(tags, paragraphs, strict=True) if len(parts) > 1]
        self._said = cache(_said)
        lines = [self._line(who, pieces) for who, pieces in spoken]
        for line in lines:
            points.update(name for name in line.addressed if _TITLE.search(name))

        roster = Roster(lines, {})
        is_told = sum(points[word] for word in _FIRST_PERSON) * 30 >= points.total()
        narrator = roster.add(Figure(), _FIRST_PERSON if is_told else [])
        by_stem: defaultdict[str, Figure] = defaultdict(Figure)
        for noun, count in [*points.most_common(), *((word, 3) for word in _FAMILY)]:
            is_taken = noun in roster.owners or noun in _STAND_INS or noun in _FIRST_PERSON
            if (count >= 3 or _TITLE.search(noun)) and not is_taken and not _NOT_PEOPLE.search(noun):
                stem = noun if noun == "細君" else _TRIMMINGS.sub("", noun)
                stem = f"{stem}子" if f"{stem}子" in by_stem else stem  # 民さん is 民子.
                gender = "female" if _FEMALE.search(noun) else "male" if _MALE.search(noun) else ""
                roster.add(by_stem[stem], [noun], gender)
        roster.join_spoken_names("".join(piece for parts in paragraphs for piece in parts[::2]))

        self.people: dict[str, Person] = {}
        self._mentions = dict(_STAND_INS)
        for figure in roster.figures:
            self._enrol(figure, is_narrator=figure is narrator)
        self._person = cache(self._look_up)

    def _line(self, who: str, pieces: list[str]) -> Line:
        said = [pair for piece in pieces for pair in self._said(piece.strip()).items()]
        return Line(who, [name for name, is_address in said if is_address], [name for name, _ in said])

    def _enrol(self, figure: Figure, *, is_narrator: bool) -> None:
        names = [name for name in figure.names if name not in _FIRST_PERSON] + ["語り手"] * is_narrator
        # What the others call a narrator may be only 先生 or 叔父さん, so it is an alias unless it looks like a name.
        label = names[0] if not is_narrator else _TITLE.sub("", next(filter(_is_given_name, names), "語り手"))
        mention = Mention(label, figure.gender, is_name=True, is_fixed=True, is_narrator=is_narrator)
        self._mentions |= dict.fromkeys(figure.names, mention)
        self.people[label] = Person(label, tuple(name for name in names if name != label))

    def _look_up(self, noun: str) -> Mention:
        """With no spaces to go by, a name may have an adverb or a title stuck to it."""
        forms = noun, _TITLE.sub("", noun), _TRIMMINGS.sub("", noun), *(noun[at:] for at in range(2, len(noun) - 1))
        return next((self._mentions[form] for form in forms if form in self._mentions), NOBODY)

    def subjects(self, clause: str) -> list[tuple[Mention, str]]:
        """The people who stand before は, が or も, each with that particle."""
        found = [(self._person(noun), particle) for noun, particle in _SUBJECT.findall(clause)]
        return [pair for pair in found if pair[0] is not NOBODY]

    def mentioned(self, sentence: str) -> list[Mention]:
        return [person for person in map(self._person, _NOUNS.findall(sentence)) if person is not NOBODY]

    def named(self, speech: str) -> tuple[list[Mention], list[Mention]]:
        """Who is spoken to, and who is spoken of. In speech, "I" is not the narrator."""
        said = [(self._person(noun), is_address) for noun, is_address in self._said(speech).items()]
        addressed = dict.fromkeys(person for person, is_address in said if is_address and person.is_name)
        return [*addressed], [*dict.fromkeys(each for each, _ in said if each.is_name and each not in addressed)]


def _said(speech: str) -> dict[str, bool]:
    """Each noun in a speech, and whether it is set off like a name of address."""
    found: dict[str, bool] = {}
    for noun in _NOUNS.finditer(speech):
        if noun[0] not in _FIRST_PERSON and not found.get(noun[0]):
            start, end = noun.span()
            is_set_off = _AFTER_ADDRESS.match(speech, end) and _BEFORE_ADDRESS.search(speech[max(0, start - 3) : start])
            found[noun[0]] = bool(is_set_off)
    return found


def _is_given_name(name: str) -> bool:
    return (
        bool(_TITLE.search(name))
        and len(stem := _TITLE.sub("", name)) > 1
        and not re.search("[父母兄姉奥嬢坊]|旦那", stem)
    )
