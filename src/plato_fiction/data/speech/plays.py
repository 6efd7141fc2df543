"""Read scripts, in which each speech starts with a cue that names its speaker."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from ..books import SCENE_BREAK, SpokenLine
from ..books.screenplay import SLUG

_HEADING = r"(?i:book|chapter|part|act|scene|note)\b"
_TITLE = r"(?i:mrs?|ms|dr|st|mme|mlle|rev|capt|col|prof)\.\ "
_WORD = r"[A-ZÀ-Þ](?:[^\W\d_]|['’-](?=\w)){0,20}+"
_NAME = rf"(?:{_TITLE})?+(?:\d\w{{0,2}}\ )?{_WORD}(?:\ (?:(?:of|the|de|and)\ )?(?:{_TITLE})?+(?:{_WORD}|\d\b)){{0,3}}+"
_CAPITALS = rf"(?!{_HEADING})(?:{_TITLE})?+[A-ZÀ-Þ]{{2,20}}+(?:[\ -][A-ZÀ-Þ]{{2,20}}+\b){{0,3}}+"
_JAPANESE = r"[ぁ-ヿ一-鿿々０-９Ａ-Ｚ]{1,12}+[A-Z\d]?+(?<![はがもてでをに])(?<!ると|うと)|[A-Z](?=[「『：])"
_MANNER = r"(?:,?\ ?_?[\[(（][^\])）]{0,600}+[\])）]_?)?"
_MARKED = rf"(?!{_HEADING})[_*]{{0,2}}({_NAME})[_*]{{0,2}}{_MANNER}"
#: The layouts of a cue. Each captures the name; the speech is what follows.
_LAYOUTS = [
    re.compile(layout)
    for layout in (
        rf"{_MARKED}(?:\.|(?<=\]))[_*]{{0,2}}(?:\s|$)",  # Jack. Good morning.  JACK [rising] Good morning.
        rf"{_MARKED}:[_*]{{0,2}}(?:\s|$)",  # JACK (aside): Good morning.
        rf"({_CAPITALS}){_MANNER}(?:\s|$)",  # JACK, on a line of its own.
        rf"({_NAME}){_MANNER}$",
        rf"({_JAPANESE})\s?{_MANNER}(?=[「『].*[」』]{_MANNER}$)",  # 太郎「おはよう」
        rf"({_JAPANESE}){_MANNER}(?:[：:]|\s)",  # 太郎　おはよう。
    )
]
_NEW_SCENE = re.compile(r"\W{0,3}(?:(?:ACT|SCENE|Act|Scene)\b(?:\W*$| [IVX\d])|SCENE|CURTAIN|第.{1,3}[幕場]|幕$)")
_DIRECTION = re.compile(
    r"_?(?:Enter|Re-enter|Exit|Exeunt)\b|_[^_]*+_\W*+$|[^a-z]*+(?<=[A-Z.])$|[(（][^)）]*+[)）]\W*+$"
)
# Old editions leave the bracket open on a short direction that ends a paragraph: [Exit.
_SQUARE = re.compile(r"_?\[(?:[^\[\]]*+\](?:_?\.(?!\S)|_)?|[^\[\]]{0,60}+$)")
_ROUND = re.compile(r"_?[(（][^()（）]*+[)）](?:_?\.(?!\S)|_)?")
#: So many paragraphs from the middle of a chapter show whether it is a script.
_SAMPLE = 40


def read_script(paragraphs: Sequence[str], space: str) -> list[list[tuple[str, str]]]:
    """The scenes of a chapter as (speaker, text), without stage directions. Empty if the chapter is no script."""
    if speeches := [paragraph for paragraph in paragraphs if isinstance(paragraph, SpokenLine)]:
        turns = groupby(speeches, key=lambda speech: speech.speaker)
        return [[(name, space.join(speech.words for speech in run)) for name, run in turns]]
    layout = _find_layout(paragraphs)
    if layout is None:
        return []
    # A script that puts its directions in square brackets keeps round ones for speech.
    square = sum("[" in paragraph for paragraph in paragraphs)
    round_too = square < sum("(" in paragraph or "（" in paragraph for paragraph in paragraphs)
    # In a screenplay a speech is one paragraph, and what follows it is action.
    one_paragraph = not space or any(map(SLUG.match, paragraphs))

    scenes: list[list[tuple[str, list[str]]]] = [[]]
    cast: set[str] = set()
    speaker, awaited = "", False
    for paragraph in paragraphs:
        if paragraph == SCENE_BREAK or _NEW_SCENE.match(paragraph) or SLUG.match(paragraph):
            scenes.append([])
            speaker = ""
            continue
        cue = layout.match(paragraph)
        if cue and not (awaited and cue[1].title() not in cast):
            speaker, paragraph, awaited = cue[1].title(), paragraph[cue.end() :], cue.end() == len(paragraph)
            cast.add(speaker)
        elif not awaited and (one_paragraph or _is_direction(paragraph, cast)):
            continue
        if speaker and (text := _spoken(paragraph, space, round_too=round_too)):
            awaited = False
            if not scenes[-1] or scenes[-1][-1][0] != speaker:
                scenes[-1].append((speaker, []))
            scenes[-1][-1][1].append(text)
    return [[(name, space.join(texts)) for name, texts in scene] for scene in scenes if not _is_cast_list(scene)]


def _find_layout(paragraphs: Sequence[str]) -> re.Pattern[str] | None:
    """The layout in which at least two people keep coming back, and cues outnumber quotations."""
    start = max(0, (len(paragraphs) - _SAMPLE) // 2)
    sample = [paragraph for paragraph in paragraphs[start : start + _SAMPLE] if not paragraph.startswith(("[", "（"))]
    quoted = sum(paragraph.startswith(tuple("\"'“‘「『")) for paragraph in sample)
    share = 0.15 if any(map(SLUG.match, sample)) else 0.3  # a screenplay is half action
    best, most = None, max(len(sample) * share, quoted)
    for layout in _LAYOUTS:
        names = Counter(cue[1].title() for cue in map(layout.match, sample) if cue)
        if (
            sum(count > 1 for count in names.values()) > 1
            and names.total() > most
            and len(names) <= names.total() * 0.7
        ):
            best, most = layout, names.total()
    return best


def _is_direction(paragraph: str, cast: set[str]) -> bool:
    """Whether a paragraph with no cue is a direction rather than more of the last speech."""
    words = paragraph[:60].title().split(" ")
    return bool(_DIRECTION.match(paragraph)) or words[0] in cast or " ".join(words[:2]) in cast


def _is_cast_list(scene: list[tuple[str, list[str]]]) -> bool:
    return len(scene) > 3 and len({name for name, _ in scene}) == len(scene)


def _spoken(text: str, space: str, *, round_too: bool) -> str:
    text = _SQUARE.sub("", text)
    if round_too:
        text = _ROUND.sub("", text)
    text = " ".join(text.split())
    return text[1:-1] if text[:1] + text[-1:] in ("「」", "『』") else text
