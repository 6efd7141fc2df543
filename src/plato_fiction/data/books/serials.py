"""Removing what the author of a web serial says to its readers, and the links between its chapters."""

import re
from collections.abc import Iterable
from itertools import dropwhile, groupby

from .blocks import SCENE_BREAK, Heading
from .headings import heading_title

_LABEL = (
    r"(?:[ATE]/N|A\.N\.|(?:AN|TN|TLN?)(?=:)|(?i:a/n|(?:author|translator)(?:['’]s|s['’]?)? notes?|TL note)"
    r"|(?i:disclaimer)(?=: I (?:do not|don.t) own)|作者(?:より|から|コメント|注)|訳注)(?: ?#?\d)?"
)
_NOTE = re.compile(
    rf"[(\[（【*~ ]{{0,4}}{_LABEL}(?:\**(?:[:：\])】]| ?[-–—] )|(?<=/N)(?:$| (?=[A-Z])))(?P<text>.?.?.?.?)"
)
#: As a heading, it may stand over a preface of many pages.
_BARE_LABEL = re.compile(_LABEL)
_INLINE_NOTE = re.compile(rf" ?(?:\({_LABEL}:[^()]*\)|\[{_LABEL}:[^\[\]]*\])")
_LINK = (
    r"(?:(?:previous|prev|next|last|first) (?:chapter|episode|part)|table of contents|chapter (?:list|index)"
    r"|[前次]の(?:話|エピソード)へ?|[前次]話|[前次]へ)"
)
_SHORT_LINK = rf"(?:{_LINK}|previous|prev|next|index|toc|home|目次)"
_NAVIGATION = re.compile(
    rf"[^\w\"“'‘「]*+(?:{_LINK}|{_SHORT_LINK}(?:[^\w.,!?]++{_SHORT_LINK}){{1,4}})[^\w.,!?]*+", re.I
)
_PLUG = re.compile(
    r"^\W{0,3}thank(?:s| you)(?: \w+){0,3} for reading\b(?! (?:my|her|his|the|to|it)\b)"
    r"|\b(?:patreon|ko-fi|buymeacoffee)\.com/|discord\.gg/"
    r"|\b(?:support(?:ing)? (?:me|us|the|this)|chapters?|join (?:my|our)|check out my)\b"
    r"[^.!?]{0,50}(?:patreon|ko-fi|discord)"
    r"|\bpatreon\b[^.!?]{0,50}\bchapters\b"
    r"|\b(?:please|forget to) (?:read and |leave an? )?(?:review|r&r|kudos|rate|comment)(?: (?:and|or|if)\b|[,.!]|$)"
    r"|お読み(?:いただき|頂き|くださり).{0,8}ありがとう|(?:ブックマーク|ブクマ|[★☆]).{0,40}(?:お願いし|励みに)|誤字(?:脱字)?報告|次回の?更新",
    re.IGNORECASE,
)
#: Every plug has one of these, and they are quicker to look for.
_PLUG_WORDS = "reading patreon ko-fi coffee discord please forget お読み お願いし 励み 誤字 更新".split()
#: What only a note goes on to speak of.
_SHOP_TALK = re.compile(
    r"\b(?:(?:this|next|last) (?:chapter|update|fic)|reviews|reviewers|my (?:readers|beta)|you guys|in the comments"
    r"|hope you (?:all )?(?:enjoy|like))|^\W{0,3}(?:anyway, )?enjoy\W*$"
    r"|on with the (?:story|chapter)|^see you (?:all )?next\b",
    re.IGNORECASE,
)
_SPOKEN = tuple("\"“'‘「『—")
_LONGEST_PLUG = 600


def strip_notes(blocks: list[str]) -> list[str]:
    """Links, and notes that have a label, go wherever they are."""
    kept: list[str] = []
    after_note = announced = False
    for block in blocks:
        if not after_note and len(block) > 80 and ":" not in block and not _NOTE.match(block):
            kept.append(block)  # as most are, so this is asked first
            continue
        if len(block) < 80 and _NAVIGATION.fullmatch(block):
            continue
        note = not isinstance(block, Heading) and _NOTE.match(block)
        story_follows = note and _INLINE_NOTE.match(block) and _INLINE_NOTE.sub("", block).strip(" *.")
        if note and not story_follows:
            after_note, announced = True, not note["text"].strip(" *")
            continue
        if (announced and not _is_edge(block)) or (after_note and _says(_SHOP_TALK, block)):
            announced = False
            continue
        after_note, announced = len(block) < 20 and bool(_BARE_LABEL.fullmatch(block)), False
        is_annotated = ":" in block and not isinstance(block, Heading) and _INLINE_NOTE.search(block)
        kept.append(_INLINE_NOTE.sub("", block).strip() if is_annotated else block)
    return kept


def strip_plugs(chapters: list[list[str]]) -> list[list[str]]:
    """A note with no label goes only from the edge of a chapter or a scene."""
    trimmed = []
    for chapter in chapters:
        kept: list[str] = []
        for is_break, scene in groupby(chapter, key=SCENE_BREAK.__eq__):
            if not is_break and (story := _from_story([*reversed(_from_story(scene))])):
                kept += [SCENE_BREAK] * bool(kept) + story[::-1]
        trimmed.append(kept)
    return list(filter(None, trimmed))


def _from_story(blocks: Iterable[str]) -> list[str]:
    return list(dropwhile(_is_plug, blocks))


def _is_plug(block: str) -> bool:
    lower = block[:_LONGEST_PLUG].lower()
    return any(word in lower for word in _PLUG_WORDS) and _says(_PLUG, block)


def _is_edge(block: str) -> bool:
    return block == SCENE_BREAK or isinstance(block, Heading) or (len(block) < 60 and heading_title(block) is not None)


def _says(pattern: re.Pattern[str], block: str) -> bool:
    is_plain = len(block) < _LONGEST_PLUG and not block.startswith(_SPOKEN) and not isinstance(block, Heading)
    return is_plain and bool(pattern.search(block))
