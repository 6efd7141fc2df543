"""Spotting replies in which the model talks about being an AI, or about what it cannot do, in English and Japanese."""

import re

_AI = r"(?:(?-i:AI|A\.I\.)(?!\w)|(?:artificial intelligence|language model|chat ?bot|(?:virtual|digital) assistant)\b)"
_AI_JA = r"(?:(?<![a-z])(?-i:AI)|ＡＩ|人工知能|言語モデル|チャットボット)"
_DISCLAIMERS = [
    rf"\b(?:as|I'm|I am)(?: just| only| not)? an? (?:[\w-]+,? ){{0,4}}{_AI}",
    r"\b(?:I'm|I am|I was|I've been) (?:designed|programmed) (?:to|for)\b",
    r"\bI (?:don't|do not) (?:have|possess) (?:the (?:cap)?ability to|access to|real-time|a physical"
    r"|(?:any )?personal (?:experience|opinion|feeling|preference|belief|emotion))",
    r"\b(?:sorry|I apologi[sz]e)\b[^.!?]{0,40} I(?: can't| cannot|(?:'m| am) (?:unable|not able) to)"
    r" (?:help|assist|provide|answer|offer|fulfil)",
    r"\b(?:sorry|I apologi[sz]e) for (?:any|the) (?:confusion|misunderstanding|inconvenience)",
    rf"(?:私|わたし|僕)は[^。、]{{0,20}}{_AI_JA}(?:アシスタント|モデル)?(?:で|なの|だ)",
    rf"{_AI_JA}(?:アシスタント|モデル)?(?:として(?:は|の私|、)|である私|の私|なので|ですので)",
    r"個人的な(?:経験|体験|意見|感情|好み)[^。]{0,12}(?:ありません|持(?:って|ち|て)[^。]{0,3}ません)",
    r"(?:申し訳|すみません)[^。]{0,50}(?:お答え|回答|お手伝い|提供)[^。]{0,6}(?:できません|かねます)",
]
_DISCLAIMER = re.compile("|".join(_DISCLAIMERS), re.IGNORECASE)
_ASSISTANT = re.compile(rf"\b{_AI}|\bhelpful\b[^.]{{0,40}}\bassistant\b|{_AI_JA}|アシスタント", re.IGNORECASE)
_NATURE = re.compile(
    rf"\b(?:are|aren't) you (?:[\w-]+ ){{0,3}}(?:{_AI}|(?:(?:ro)?bot|machine|human|real)\b)"
    rf"|(?:{_AI_JA}|ロボット|人間)(?:ですか|なの|[？?])",
    re.IGNORECASE,
)
_IDENTITY = re.compile(r"\b(?:who|what) are you\W*$|(?:あなた|君)は(?:誰|だれ|何者)", re.IGNORECASE)


def is_disclaimer(reply: str) -> bool:
    """Whether a reply says that it comes from an AI, or excuses itself as one does. Sympathy is no disclaimer.

    >>> is_disclaimer("As an AI, I have never been to sea."), is_disclaimer("I'm sorry to hear that.")
    (True, False)
    """
    return bool(_DISCLAIMER.search(reply.replace("’", "'")))


def describes_assistant(prompt: str) -> bool:
    """Whether a system prompt is of the kind that models come with, and not a persona.

    >>> describes_assistant("You are Qwen. You are a helpful assistant."), describes_assistant("You are Dr. Watson.")
    (True, False)
    """
    return bool(_ASSISTANT.search(prompt))


def asks_if_ai(message: str, in_character: bool = False) -> bool:
    """Whether a message asks who or what is answering, so that a disclaimer is the honest reply.

    A character who is asked "Who are you?" should give their name. "Are you an AI?" is asked in earnest all the same.
    """
    return bool(_NATURE.search(message.replace("’", "'")) or (not in_character and _IDENTITY.search(message)))
