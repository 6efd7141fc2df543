"""Telling headings, titles and prose apart by their wording."""

import re

from ...text.words import has_japanese

_ROMAN = r"(?=[IVXLC])C{0,3}(?:XC|XL|L?X{0,4})(?:IX|IV|V?I{0,4})"
_UNITS = "one|two|three|four|five|six|seven|eight|nine|first|second|third|fourth|fifth|sixth|seventh|eighth|ninth"
_SPELT = (
    rf"(?i:(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:ieth|y(?:[- ](?:{_UNITS}))?)|"
    rf"(?:thir|four|fif|six|seven|eigh|nine)teen(?:th)?|(?:ten|eleven)(?:th)?|twelve|twelfth|{_UNITS})"
)
_NUMBER = rf"(?:\d{{1,4}}|(?i:{_ROMAN})|(?i:the )?(?:{_SPELT}|(?i:last)))(?![\w'’])"
_KINDS = "chapter|chap\\.|part|book|volume|vol\\.|act|scene|stave|canto|letter|episode|section|adventure|story|tale"
_NAMED = re.compile(rf"(?P<kind>(?i:{_KINDS})) ?{_NUMBER}(?P<mark>[.:]?[ ]?[-—–]*)(?P<title>.*)")
_BARE = re.compile(
    rf"[-—–~=§#(\[ ]*(?:\d{{1,3}}|{_ROMAN})\.?[-—–~=)\] ]*|(?=[A-Z]){_SPELT}"
    rf"|(?:THE )?(?=[A-Z]{{3}}){_SPELT} (?:ACT|CHAPTER|BOOK|PART)\.?"
)
_NUMBERED = re.compile(rf"(?:\d{{1,3}}|{_ROMAN})(?:[.:] | ?(?:--|[—–]) ?)(?P<title>.+)")
#: Whatever a collection calls its parts: `CASE IV. THE LOST KEY`.
_CAPITALS = re.compile(rf"[A-Z]{{3,12}} {_ROMAN}(?:[.:] |\.?(?:--|—))(?P<title>[^a-z!?]+)")
_SECTION = re.compile(
    r"(?=[A-Z])(?i:(?:the )?(?:prologue|epilogue|preface|foreword|afterword|introduction|interlude|appendix|conclusion"
    r"|author['’]s (?:note|preface)))(?:\.?|(?::|\.|--| ?[—–-]) ?(?P<title>.+))"
)
_KANJI_NUMBER = "[0-9０-９一二三四五六七八九十百千〇零壱弐参]{1,6}"
_JAPANESE = re.compile(
    rf"[【（(〔＜■□◆◇●○\s]*(?:第?{_KANJI_NUMBER}[章話部編篇幕場節回巻]|(?:その|其の?|第){_KANJI_NUMBER}|序章|終章|最終[章話]"
    rf"|プロローグ|エピローグ|まえがき|あとがき|はしがき)(?:[】）)〕＞]|(?:[】\s：:・「『][^。]{{0,40}}))?"
    rf"|[（(【]?(?:{_KANJI_NUMBER}(?:の{_KANJI_NUMBER})?|[上中下序])[）)】]?|(?:{_KANJI_NUMBER}|[上中下])[\u3000][^。、「」]{{1,20}}"
)
_SUMMARY = re.compile(r"(?:In which|Wherein|Which|Showing|Containing|Treats of)\b")
_SMALL_WORDS = frozenset(
    "a an and as at but by de for from in into is no of on or over the to under upon von with".split()
)
_LETTERS = re.compile(r"[^\W\d_][\w'’]*")
_SENTENCE_END = re.compile(r"[.!?…:,;—-][\"'”’)\]_* ]*$")
_LONGEST = 250


def heading_title(block: str) -> str | None:
    """For a heading such as `CHAPTER IV. The Storm`, its title, which may be empty. None for any other paragraph."""
    if len(block) > _LONGEST or block.startswith(('"', "“", "'", "‘", "「")):
        return None
    if _BARE.fullmatch(block) or (not block.isascii() and _JAPANESE.fullmatch(block)):
        return "" if len(block.split()) < 2 or block.isascii() else block
    if found := _NAMED.fullmatch(block):
        title = found["title"].strip()
        announced = found["kind"] in ("Chapter", "CHAPTER") and not title[:1].islower() and title[:1] != ","
        marked = found["kind"].isupper() or (found["mark"].strip() and not is_prose(title))
        return title if not title or announced or ((marked or is_title(title)) and not title[0].islower()) else None
    if found := _SECTION.fullmatch(block) or _NUMBERED.fullmatch(block) or _CAPITALS.fullmatch(block):
        title = found["title"] or ""
        return title if not title or (is_title(title) and not is_prose(title)) else None
    return None


def is_title(block: str) -> bool:
    """Whether it is capitalised as titles and names are. Japanese has no capitals, so it must be short and bare."""
    if has_japanese(block):
        return len(block) <= 40 and not re.search("[。、「」！？：…]", block)
    words = [word for word in _LETTERS.findall(block[:2000]) if word not in _SMALL_WORDS]
    return sum(word[0].isupper() for word in words) >= 0.8 * len(words)


def is_prose(block: str) -> bool:
    if has_japanese(block):
        return not is_title(block)
    if len(block) > _LONGEST:
        return not is_title(block)
    if not _SENTENCE_END.search(block[-12:]):
        return len(block) > 100 and not is_title(block)
    spoken = block[0] in "\"'“‘" and block[-1] in "\"'”’"
    return spoken or not (block.isupper() or (block.count(" ") > 2 and is_title(block)))


def is_subtitle(block: str) -> bool:
    """Whether the paragraph after a bare `CHAPTER IV` is that chapter's title."""
    if len(block) > _LONGEST or has_japanese(block):
        return False
    if block[0] in "\"'“‘":
        return block.isupper() and not _SENTENCE_END.search(block)
    return bool(_SUMMARY.match(block)) or (
        not block[0].islower() and block[0] not in "([*" and not is_prose(block) and is_title(block)
    )
