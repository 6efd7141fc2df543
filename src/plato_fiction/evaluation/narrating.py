"""Telling a story instead of answering: speech tags, and third-person prose in the past tense."""

import re

_SAID = (
    "said|asked|cried|replied|answered|exclaimed|whispered|muttered|murmured|shouted|continued|added|returned|observed"
)
_WHO = r"(?:he|she|I|they|the \w+|(?:M\w{1,3}\.? )?[A-Z]\w+)"
_SPEECH_TAG = re.compile(
    rf"""[,!?]["”'’] (?:(?:{_SAID}) {_WHO}|{_WHO} (?:{_SAID}))\b"""
    rf"""|[,!?] (?:{_SAID}) (?:he|she|I)[,.;]"""
    r"|」[、\s]*と[^。「」]{0,30}?(?:[言云い]った|[言云]いました|答えた|[聞訊]いた|尋ねた|叫んだ|笑った|呟いた)(?:。|$)"
)
_QUOTED = re.compile(r'“[^“”]*”|"[^"]*"|「[^「」]*」')

_ADDRESS = re.compile(r"\?|\b(?:you|your|I|me|my|we|our|us)\b", re.IGNORECASE)
_CHARACTER = re.compile(r"\b(?:he|she|his|her|him)\b", re.IGNORECASE)
_PRESENT = re.compile(r"\b(?:is|are|has|does|will|can|isn't|doesn't|(?:he|she|it|that)['’]s)\b", re.IGNORECASE)
_PAST = re.compile(
    r"\b(?:(?:was |were |had )?[a-z]{2,}[a-df-z]ed|was|were|had|did|could|said|went|came|saw|took|made|felt|"
    r"knew|thought|stood|sat|gave|found|began|spoke|told|heard|left|"
    r"fell|rose|held|drew|ran|lay|grew|threw|kept|became|brought|shook)\b"
)

_JA_ADDRESS = re.compile(r"[？?！!]|(?:です|ます|でした|ました|ません|ね|よ|な|か|わ|さい|う)(?:。|$)")
_JA_NOUN = "[一-鿿々ァ-ヶーＡ-Ｚ]"
_JA_CHARACTER = re.compile(
    f"(?<!{_JA_NOUN})(?!私|僕|俺|自分|今[日朝年]|昨|去年|先[日週月]|最[近初]|昔|以前){_JA_NOUN}{{1,8}}(?:さん|たち|ら|に)?は"
    f"|彼|さんが"
)
_JA_PAST = re.compile(r"(?:た|[んい]だ|である)。")

_ASKS_FOR_A_STORY = re.compile(
    r"\b(?:tell|write)\b.{0,30}\b(?:story|tale)\b"
    r"|\b(?:who|what|why|how|when|where)\b.{0,20}\b(?:was|were|did|happened)\b.{0,200}\?"
    r"|(?:話|物語)を(?:聞かせ|して|書い)|た(?:の|んですか|のですか|か)？",
    re.IGNORECASE,
)


def narrates(reply: str, prompt: str = "") -> bool:
    """Whether a reply is story prose. A speaker's own anecdote is conversation, and so is a story that was asked for.

    >>> narrates("She turned away and said nothing."), narrates("She was right, you know.")
    (True, False)
    """
    if _SPEECH_TAG.search(reply):
        return True
    if _ASKS_FOR_A_STORY.search(prompt):
        return False
    prose = _QUOTED.sub(" ", reply).strip()
    if _JA_PAST.search(prose):
        return len(prose) >= 15 and bool(_JA_CHARACTER.search(prose)) and not _JA_ADDRESS.search(prose)
    # With nobody to follow, it takes more of the past tense to make a story.
    needed = 2 if _CHARACTER.search(prose) else 3
    return not _ADDRESS.search(prose) and len(_PAST.findall(prose)) >= needed + 2 * len(_PRESENT.findall(prose))
