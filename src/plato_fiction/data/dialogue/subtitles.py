"""SubRip, WebVTT and SubStation subtitles. Few name their speakers, so most turns are dealt to two in turn."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...errors import InputError
from ...text.words import has_japanese, join_text
from ..files.tables import Rows
from .records import Records
from .transcripts import Labelled, find_labels
from .turns import UNNAMED, Said

SUFFIXES = frozenset([".srt", ".vtt", ".ass", ".ssa"])
_CUE_TIMES = re.compile(r"\s*[\d:]{4,9}[.,]\d{2,3} *--> *[\d:]{4,9}[.,]\d{2,3}")
_VOICE = re.compile(r"<v[\w.-]{0,40} ([^<>]{1,60})>|^[（(]([^()（）]{1,12})[）)](?=[^\x00-\x7f])")
_MARKUP = re.compile(r"<rt>[^<>]*</rt>|</?[a-zA-Z\d][^<>]*>|\{[^{}]*\}")
_SOUND = re.compile(r"\[[^\[\]]*\]|[(（][^()（）]*[)）]|[♪♫][^♪♫\n]*[♪♫]?")
_DASH = re.compile(r"^\s*(?:[-–—－‐](?!-)|>>)\s*")
_SECOND_DASH = re.compile(r"(?<=[.?!]) (?=- ?\w)")
_CREDIT = re.compile(
    r"(?:subtitle[sd]?|sync(?:ed)?|caption(?:s|ed|ing)|corrected|ripped) by\b|opensubtitles|^字幕", re.I
)
_ARROWS = "→➡"
#: Pauses of this many milliseconds end a sentence, and a conversation.
_BREATH, _SILENCE = 2000, 30_000


@dataclass
class _Turn:
    name: str
    lines: list[str]
    after_silence: bool


def are_subtitles(text: Records) -> bool:
    first = next(filter(str.strip, text.head), "")
    timed = sum(bool(_CUE_TIMES.match(line)) for line in text.head)
    return first.startswith(("WEBVTT", "[Script Info]")) or 12 * timed >= len(text.head) > 0


def read_subtitles(text: Records) -> Rows:
    turns = _turns("".join(line for _, line in text.rows))
    number, said = 1, list[Said]()
    for at, turn in enumerate(turns):
        if turn.after_silence and len(said) > 1 and at + 1 < len(turns):  # no line is left alone
            yield number, said
            number, said = number + 1, []
        other = UNNAMED[bool(said) and said[-1].label == UNNAMED[0]]
        said.append(Said(turn.name or other, join_text(line.rstrip(_ARROWS) for line in turn.lines)))
    yield number, said


def _turns(text: str) -> list[_Turn]:
    cues = list(_cues(text))
    labelled = iter(_labelled([_DASH.sub("", line) for _, _, lines in cues for _, line in lines]))
    rolling = "<c>" in text  # Automatic captions show each line twice.
    turns: list[_Turn] = []
    last_end, last_line = 0, ""
    for start, end, lines in cues:
        opens_cue, name = True, ""
        for voice, line in lines:
            label, words = next(labelled)
            name = voice or label or name
            if not (words := " ".join(words.split())) or (rolling and words == last_line):
                continue
            silence = opens_cue and start - last_end > _SILENCE
            changes = (
                name != turns[-1].name
                if name and turns
                else opens_cue and not _runs_on(last_line, words, start - last_end)
            )
            if not turns or silence or changes or (_DASH.match(line) and not name):
                turns.append(_Turn(name, [], silence))
            turns[-1].lines.append(words)
            opens_cue, name, last_end, last_line = False, "", end, words
    return turns


def _labelled(lines: list[str]) -> list[Labelled]:
    """Captions name a speaker in capitals, and meeting software on every line. Any other colon is spoken."""
    found = find_labels(lines)
    everywhere = 2 * sum(bool(name) for name, _ in found) > len(found)
    return [pair if everywhere or pair[0].isupper() else ("", line) for pair, line in zip(found, lines, strict=True)]


def _runs_on(line: str, following: str, pause: int) -> bool:
    """Whether a sentence goes on into the next cue. Japanese subtitles have no full stops to go by."""
    if has_japanese(line):
        return line.endswith(("、", "―", *_ARROWS))
    unfinished = pause < _BREATH and not line.rstrip("\"'”’").endswith((".", "!", "?", "…", "-", "—"))
    return unfinished or following.lstrip(".… ")[:1].islower()


def _cues(text: str) -> Iterator[tuple[int, int, list[tuple[str, str]]]]:
    """Each cue's start and end, and its lines, each with the voice that it names and without markup or sounds."""
    import pysubs2

    kind = "vtt" if text.lstrip().startswith("WEBVTT") else "ass" if "[Script Info]" in text[:1000] else "srt"
    try:
        # The library's time grows with the square of a run of blank lines, or of tags that are left open.
        events = pysubs2.SSAFile.from_string(re.sub(r"\n\s+\n", "\n\n", text), kind, keep_html_tags=True).events
    except (pysubs2.Pysubs2Error, ValueError, LookupError) as error:
        raise InputError(f"corrupt subtitles ({error})") from None
    for event in sorted(events):
        # It also leaves WebVTT's notes, and the name of the next cue, after a blank line.
        body = event.text.partition(r"\N\N")[0] if kind == "vtt" else event.text
        if event.is_comment or _CREDIT.search(body) or re.search(r"\\p[1-9]", body):  # \p starts a drawing
            continue
        pieces = _VOICE.split(re.sub(r"\\[Nn]", "\n", body).replace(r"\h", " "))
        voices = [event.name, *(tag or bracketed for tag, bracketed in zip(pieces[1::3], pieces[2::3], strict=True))]
        spoken = [
            _SECOND_DASH.sub("\n", _SOUND.sub("", html.unescape(_MARKUP.sub("", piece)))) for piece in pieces[::3]
        ]
        lines = [(voice, line) for voice, piece in zip(voices, spoken, strict=True) for line in piece.split("\n")]
        yield event.start, event.end, [(voice, line) for voice, line in lines if line.strip()]
