"""What Japanese narration tells about who is speaking."""

import re
from collections import Counter
from collections.abc import Iterable

from .people import HE, NOBODY, SHE, Mention, people_of
from .quotes import Parts
from .utterances import Utterance

_KANJI = "一-鿿々〆ヶ"
#: A noun that might be a person: a word usually spelt in hiragana, or a run of kanji, katakana or initials.
_NOUN = (
    "(?:わたく?し|あたし|ぼく|おれ|お(?:かあ|とう|じい|ばあ|にい|ねえ|じ|ば)さん"
    f"|(?<![{_KANJI}ァ-ー])お?[{_KANJI}ァ-ーＡ-ＺA-Z]{{1,12}}+(?:[ぁ-ん]{{1,2}}子)?(?:さん|さま|ちゃん|くん)?)"
)
_SUBJECT = re.compile(f"({_NOUN})([はがも])")
_PLAIN_TAG = re.compile(f"(?:と|って)、?({_NOUN})[はが]")
_ADDRESS = re.compile(f"(?:^|[、。])({_NOUN})(?:[、！]|$)")
_TITLE = "(?<=.)(?:さん|さま|ちゃん|くん|君|様|氏|先生)$"
#: What may cling to a name without changing who is meant.
_TRIMMINGS = re.compile(f"^(?:お|突然|一寸|時々|始終)|(?<=.)自身$|{_TITLE}")
_NOT_PEOPLE = re.compile(
    "(?:今|時|声|顔|眼|目|口|手|首|気|心|頭|胸|涙|言葉|調子|様子|答|話|事|方|中|後|頃|日|晩|何|誰|度|最初"
    "|達|[二三四]人|一同|皆|皆さん|^実)$"
)
_NARRATOR = Mention("語り手", "narrator", is_name=True)
_EVERY_BOOK = (
    dict.fromkeys(["私", "わたし", "わたくし", "あたし", "僕", "ぼく", "俺", "おれ", "自分", "余", "吾輩"], _NARRATOR)
    | {"彼": HE, "彼女": SHE, "相手": Mention("相手")}
    | {word: Mention(word, "male") for word in ["男", "父", "兄", "弟", "夫", "少年", "青年", "主人", "老人"]}
    | {word: Mention(word, "female") for word in ["女", "母", "姉", "妹", "妻", "少女", "娘", "細君", "夫人"]}
)

_SAYING = re.compile(
    "[言云聞訊尋答叫呼話笑問囁呟叱誘頼命告述促返声仰申]|い[うっい]|き[いく]|たず|こたえ|ささや|つぶや|さけ|どな|怒鳴|おっしゃ"
)
_SAID = re.compile(f"(?:と|って|などと|なんて)[^。]{{0,40}}?(?:{_SAYING.pattern})")
#: 「…」という本, 「…」と思った and 「…」と書いてある quote words that no one says.
_NOT_SAID = re.compile(
    f"と、?(?:[言云い]う(?:[{_KANJI}ァ-ー](?<![声時])|の[はがもをだで]|[こも][との]|よう|ふう)"
    "|[^。、]{0,8}?(?:思[うっいわ](?!ず)|[心胸腹]の[中うな]|考え|書[いかくき])|あ[るっ]|[はかの]|$)"
)
_PARTICLE = re.compile("[のはをがにでもやへだ]|から|まで|など|なる|みたい")
#: Where a sentence hands over to another subject: と聞くと、 と言ったので、
_HANDOVER = re.compile(
    "(?:[うくすつむぶるぐ]と|たら|ので|のに|た時|たとき|[たる]が|[たる]から|[えけ]ば)、|[言云い]うと|聞くと"
)
_LEAD_IN = re.compile(f"(?:[、，ぁ-ん{_KANJI}]|――|こう(?:{_SAYING.pattern})[^。]{{0,8}}。)$")
_GOES_ON = re.compile("[^。]{0,20}?(?:続け|つづけ|[付附つ]け[加足]|言い[足添]|言葉を継)")
_REPLIES = re.compile("[^。]{0,20}?(?:答え|こたえ|返事をし|応じ)")
_ANSWER = re.compile("(?:ええ|はい|いいえ|いえ|いや|うん|ううん|そう(?:です|だ|よ|さ))(?:[、。…]|$)")
_STOPS = tuple("。．！？!?…‥―—")


class Japanese:
    """A `Language` that knows the speakers of one book."""

    space = ""
    density = 2.5
    stranger = "話者{}"

    def __init__(self, paragraphs: Iterable[Parts]) -> None:
        # With no dictionary, a noun counts as a person if it has a title or keeps standing where speakers do.
        points: Counter[str] = Counter()
        for parts in paragraphs:
            for after in parts[2::2]:
                if tag := _PLAIN_TAG.match(after):
                    points[tag[1]] += 3
            for narration in parts[::2]:
                if (subject := _SUBJECT.match(narration)) and subject[2] == "は":
                    points[subject[1]] += 2 if self.leads_in(narration) else 1
        self._cast = dict(_EVERY_BOOK)
        by_stem = dict(_EVERY_BOOK)
        for noun, count in points.most_common():
            if (count >= 3 or re.search(_TITLE, noun)) and not _NOT_PEOPLE.search(noun):
                person = by_stem.setdefault(_TRIMMINGS.sub("", noun), Mention(noun, is_name=True))
                self._cast.setdefault(noun, person)
        self.people = people_of(self._cast)

    def is_speech(self, before: str, quotation: str, after: str, resumed: bool) -> bool:
        if not after:
            return not before or before.endswith(("、", *_STOPS)) or resumed or quotation.endswith(_STOPS)
        if _NOT_SAID.match(after):
            return False
        if _SAID.match(after):
            return True
        stands_alone = not before or before.endswith(_STOPS) or quotation.endswith(_STOPS)
        return (stands_alone or (after[0] == "と" and (resumed or before[-1] == "、"))) and not _PARTICLE.match(after)

    def speaker(self, before: str, quotation: str, after: str) -> Mention:
        sentence = after.partition("。")[0]
        if sentence.startswith(("と", "って")) or (not self.leads_in(after) and _SAYING.search(sentence)):
            for subject in _SUBJECT.finditer(_HANDOVER.split(sentence, 1)[0]):
                if subject[1] in self._cast:
                    return self._cast[subject[1]]
        return self.actor(before) if self.leads_in(before) else NOBODY

    def actor(self, narration: str) -> Mention:
        # A sentence with no subject keeps that of the one before.
        for sentence in reversed(narration[-200:].rstrip("。―").split("。")):
            clauses = _HANDOVER.split(sentence)
            subjects = _SUBJECT.findall(clauses[-1])
            if not sentence.startswith("と"):  # は outlasts its clause, as が does not.
                subjects[:0] = [pair for clause in clauses[:-1] for pair in _SUBJECT.findall(clause) if pair[1] == "は"]
            people = [(noun, particle) for noun, particle in subjects if noun in self._cast]
            if people:
                noun, _ = max(reversed(people), key=lambda pair: pair[1] == "は")
                return self._cast[noun]
            if "は" in sentence or len(clauses) > 1:
                break
        return NOBODY

    def addressee(self, speech: str) -> Mention:
        for noun in _ADDRESS.findall(speech[:20]):
            if noun in self._cast and noun not in _EVERY_BOOK:
                return self._cast[noun]
        return NOBODY

    def leads_in(self, narration: str) -> bool:
        return bool(_LEAD_IN.search(narration[-24:]))

    def keeps_floor(self, narration: str) -> bool:
        return bool(narration.strip()) and not _HANDOVER.search(narration) and "。" not in narration.rstrip("。―")

    def goes_on(self, tag: str) -> bool:
        return bool(_GOES_ON.match(tag))

    def answers(self, previous: Utterance, utterance: Utterance) -> bool:
        handed_over = "。" not in previous.tag and _HANDOVER.search(previous.tag) and len(previous.pieces) == 1
        asked = previous.pieces[-1].rstrip("。").endswith(("か", "？", "の", "かい"))
        return bool(handed_over or _REPLIES.match(utterance.tag) or (asked and _ANSWER.match(utterance.pieces[0])))

    def mend(self, speech: str, narration: str, rest: str) -> str:
        # A closing bracket stands in for the full stop.
        if rest and speech[-1] == "、":
            return speech
        speech = speech.rstrip("、，,")
        return speech if speech.endswith(_STOPS) else speech + "。"
