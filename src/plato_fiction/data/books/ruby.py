"""Readings in plain text, as Aozora Bunko, Narou, Kakuyomu and pixiv write them."""

import re

from ...text.words import KANJI, has_japanese

# Markup never spans lines or holds its own opening mark, so one that is not closed deletes nothing.
_BAR = re.compile(r"[｜|]([^｜|《》\n]{1,60})《[^《》\n]*》")
_ANY_RUBY = re.compile(r"《[^《》\n]{1,60}》")
# Outside Aozora Bunko, 《》 also serve as brackets.
_KANA_RUBY = re.compile(r"《(?<=[^\W\dぁ-ゟ]《)[ぁ-ヿ\s]{1,40}》")
_EMPHASIS = re.compile(r"《《([^《》\n]+)》》")
_READING = r"[ぁ-ヿ][ぁ-ヿ 　]{0,19}[)）]"
_BAR_ROUND = re.compile(rf"[｜|]([^\s｜|()（）。、]{{1,20}})[(（]{_READING}")
_KANJI_ROUND = re.compile(rf"[(（](?<=[{KANJI}].){_READING}")
#: A bar before a bracket says that it holds no reading.
_ESCAPE = re.compile(r"[｜|](?<=[^\x00-\x7f].)(?=[(（《])")
_PIXIV = re.compile(r"\[\[rb:([^\[\]>\n]{1,60}?) ?>[^\[\]\n]{1,60}\]\]")


def strip_ruby(text: str, *, certain: bool = False) -> str:
    """Keep the words and drop their readings. Unless it is `certain` that 《》 hold ruby, they must hold kana."""
    if "《" not in text:
        return text
    return (_ANY_RUBY if certain else _KANA_RUBY).sub("", _BAR.sub(r"\1", _EMPHASIS.sub(r"\1", text)))


def strip_web_ruby(text: str) -> str:
    """On the web, round brackets hold a reading too, if they follow kanji or a bar and hold only kana."""
    text = strip_ruby(text)
    if not has_japanese(text[:20_000]):
        return text
    return _ESCAPE.sub("", _KANJI_ROUND.sub("", _BAR_ROUND.sub(r"\1", _PIXIV.sub(r"\1", text))))
