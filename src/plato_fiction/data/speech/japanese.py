"""What Japanese narration tells about who is speaking."""

import re
from collections.abc import Sequence

from .japanese_cast import KANJI, Cast
from .people import NOBODY, SOMEONE, Mention
from .quotes import Parts
from .utterances import Utterance

_SAYING = re.compile(
    "[言云聞訊尋答叫呼話笑問囁呟叱誘頼命告述促返声仰申]|い[うっい]|き[いく]|たず|こたえ|ささや|つぶや|さけ|どな|怒鳴|おっしゃ"
)
_SAID = re.compile(f"(?:と|って|などと|なんて)[^。]{{0,40}}?(?:{_SAYING.pattern})")
#: 「…」という本, 「…」と思った and 「…」と書いてある quote words that no one says.
_NOT_SAID = re.compile(
    f"と、?(?:[言云い]う(?:[{KANJI}ァ-ー](?<![声時])|の[はがもをだで]|[こも][との]|よう|ふう)"
    "|[^。、]{0,8}?(?:思[うっいわ](?!ず)|[心胸腹]の[中うな]|考え|書[いかくき])|あ[るっ]|[はかの]|$)"
)
_PARTICLE = re.compile("[のはをがにでもやへだ]|から|まで|など|なる|みたい")
#: Where a sentence hands over to another subject: と聞くと、 と言ったので、
_HANDOVER = re.compile(
    "(?:[うくすつむぶるぐ]と|たら|ので|のに|た時|たとき|[たる]が|[たる]から|[えけ]ば)、|[言云い]うと|聞くと"
)
_LEAD_IN = re.compile(f"(?:[、，ぁ-ん{KANJI}]|――|こう(?:{_SAYING.pattern})[^。]{{0,8}}。)$")
#: A sentence that announces speech, provided that it does not look back to any with と or そう.
_ANNOUNCES = re.compile(
    "(?:[言云い]った|[言云い]い(?:出し|だし|足し)た|[聞訊き]いた|尋ねた|たずねた|問い返した|(?:声を|話し|呼び)[か掛]けた|遮ぎ?った|加えた|続けた|口を[^。]{1,4}た)。$"
)
_LOOKS_BACK = re.compile("^と|と、?[言云い聞訊き尋]|[そこ]う[言云い]っ[てた]")
_MAN_SPEAKS = re.compile(
    "[僕俺己]|ぼく|おれ[はがのも]|(?:^|[、。])君[、はがのも]|(?:[ぜぞ]|かい|だい|だろう|たまえ|給え|じゃないか)(?:[。！？]|$)"
)
_WOMAN_SPEAKS = re.compile("あたし|(?:わ[よね]?|のよ|のね|かしら|てよ|頂戴|ちょうだい|ですもの)(?:[。、！？…]|$)")
_GOES_ON = re.compile("[^。]{0,20}?(?:続け|つづけ|[付附つ]け[加足]|言い[足添]|言葉を継)")
_REPLIES = re.compile("[^。]{0,20}?(?:答え|こたえ|返事をし|応じ)")
_ANSWER = re.compile("(?:ええ|はい|いいえ|いえ|いや|うん|ううん|そう(?:です|だ|よ|さ))(?:[、。…]|$)")
_STANDS_FOR_REPLY = re.compile(
    "黙[っりし]|無言|答えな|答え[ずも]|返事[をもは]?[しせ][なず]|[言云い]わな|うなず|[頷肯]い|首を|[言云]葉[をがも][知出な]|承知し|聞いてい"
)
#: How a sentence ends, and the words for "I" and "you", tell a speaker's sex, age and standing.
_HABITS = re.compile(
    "[ぁ-ん](?=[。！？…]|$)|です|ませ|ござい|わたく?し|あたし|ぼく|おれ|あなた|おまえ|[お御]前|[私僕俺己君]"
)
_STOPS = tuple("。．！？!?…‥―—")


class Japanese:
    """A `Language` that knows the speakers of one book."""

    space = ""
    density = 2.5
    stranger = "話者{}"
    names_listener = 1.5  # A name often stands for "you".

    def __init__(self, paragraphs: Sequence[Parts]) -> None:
        self._cast = Cast(paragraphs, self.leads_in)
        self.people = self._cast.people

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
        sentence = after[:200].partition("。")[0]
        is_tag = sentence.startswith(("と", "って")) or (not self.leads_in(after) and bool(_SAYING.search(sentence)))
        if is_tag and (subjects := self._cast.subjects(_HANDOVER.split(sentence, 1)[0])):
            return subjects[0][0]
        if self.leads_in(before) and (actor := self.actor(before)) is not NOBODY:
            return actor
        return SOMEONE if is_tag and _SAID.match(after) else NOBODY

    def actor(self, narration: str) -> Mention:
        # A sentence with no subject keeps that of the one before.
        for sentence in reversed(narration[-200:].rstrip("。―").split("。")):
            if (subject := self._subject(sentence)) is not NOBODY:
                return subject
            if "は" in sentence or _HANDOVER.search(sentence):
                break
        return NOBODY

    def _subject(self, sentence: str) -> Mention:
        *clauses, last = _HANDOVER.split(sentence)
        subjects = self._cast.subjects(last)
        if not sentence.startswith("と"):  # は outlasts its clause, as が does not.
            subjects[:0] = [pair for clause in clauses for pair in self._cast.subjects(clause) if pair[1] == "は"]
        elif not clauses:  # The subject of a tag has had its say.
            return NOBODY
        return max(reversed(subjects), key=lambda pair: pair[1] == "は")[0] if subjects else NOBODY

    def next_actor(self, narration: str) -> Mention:
        subjects = [] if self.leads_in(narration) else self._cast.subjects(narration[:12])
        return subjects[0][0] if subjects else NOBODY

    def narrated(self, narration: str) -> list[tuple[Mention, bool]]:
        found = []
        for sentence in narration.replace("\n", "。").split("。"):
            if people := self._cast.mentioned(sentence):
                subject = self._subject(sentence)
                found += [(person, False) for person in people if person is not subject and person.label]
                found += [(subject, True)] * (subject is not NOBODY)
        return found

    def named(self, speech: str) -> tuple[list[Mention], list[Mention]]:
        return self._cast.named(speech)

    def voice(self, speech: str) -> str:
        male, female = len(_MAN_SPEAKS.findall(speech)), len(_WOMAN_SPEAKS.findall(speech))
        return "male" if male > female else "female" if female > male else ""

    def habits(self, speech: str) -> list[str]:
        return _HABITS.findall(speech)

    def stands_for_reply(self, narration: str) -> bool:
        return len(narration) < 120 and bool(_STANDS_FOR_REPLY.search(narration))

    def leads_in(self, narration: str) -> bool:
        if _LEAD_IN.search(narration[-24:]):
            return True
        sentence = narration[-200:-1].rpartition("。")[2] + narration[-1:]
        return bool(_ANNOUNCES.search(sentence[-12:])) and not _LOOKS_BACK.search(sentence)

    def keeps_floor(self, narration: str) -> bool:
        return (
            bool(narration.strip())
            and not _HANDOVER.search(narration)
            and not self._cast.subjects(narration.partition("。")[2])
        )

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
