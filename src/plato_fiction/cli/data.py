"""The `convert` and `cast` commands."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..sessions import Style
from .app import app

_CUTTING, _SELECTING, _READING = "Cutting", "Selecting", "Reading"

_Paths = Annotated[list[str], Argument(help="Files, folders, globs or Hub datasets.", metavar="PATH...")]
_Encoding = Annotated[
    str | None, Option(help="The encoding of text files.", show_default="detected", rich_help_panel=_READING)
]
_SpeakerColumn = Annotated[str | None, Option(help="The column with an utterance's speaker.", rich_help_panel=_READING)]


@app.command()
def convert(
    paths: _Paths,
    out: Annotated[Path, Option(help="The file to write: .jsonl or .parquet.")],
    style: Annotated[
        Style | None,
        Option(
            help="The whole text as one speaker, what the characters say, or a corpus of conversations.",
            show_default="narration; speech with --character",
        ),
    ] = None,
    format: Annotated[
        Literal["sessions", "messages"], Option(help="Write sessions, or chat messages for other trainers.")
    ] = "sessions",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")] = False,
    num_proc: Annotated[
        int | None, Option(help="Processes to convert with.", show_default="one a core, up to 4")
    ] = None,
    min_words: Annotated[
        int, Option(help="Merge sentences of narration up to this many words.", rich_help_panel=_CUTTING)
    ] = 12,
    max_turns: Annotated[
        int | None,
        Option(help="Turns in a session.", show_default="8; dialogue stays whole", rich_help_panel=_CUTTING),
    ] = None,
    max_words: Annotated[
        int | None,
        Option(help="Split longer turns.", show_default="narration 100, speech 600", rich_help_panel=_CUTTING),
    ] = None,
    character: Annotated[
        str | None,
        Option(metavar="NAME", help="Keep this person's sessions, with them as assistant.", rich_help_panel=_SELECTING),
    ] = None,
    topic: Annotated[
        str | None, Option(help="Keep the sessions nearest to this topic.", rich_help_panel=_SELECTING)
    ] = None,
    keep: Annotated[float, Option(help="The share that --topic keeps.", rich_help_panel=_SELECTING)] = 0.25,
    exclude: Annotated[
        Path | None, Option(help="Drop sessions with a word from this file, one a line.", rich_help_panel=_SELECTING)
    ] = None,
    keep_duplicates: Annotated[
        bool, Option("--keep-duplicates", help="Keep repeated books and sessions.", rich_help_panel=_SELECTING)
    ] = False,
    keep_slurs: Annotated[
        bool, Option("--keep-slurs", help="Keep turns with a slur against a group.", rich_help_panel=_SELECTING)
    ] = False,
    encoding: _Encoding = None,
    text_column: Annotated[
        str | None, Option(help="The column with a story or an utterance.", rich_help_panel=_READING)
    ] = None,
    speaker_column: _SpeakerColumn = None,
    turns_column: Annotated[
        str | None, Option(help="The column with a conversation's list of turns.", rich_help_panel=_READING)
    ] = None,
    conversation_column: Annotated[
        str | None, Option(help="The column with an utterance's conversation id.", rich_help_panel=_READING)
    ] = None,
) -> None:
    """Turn books or a dialogue corpus into a file of sessions."""
    given = dict(locals())

    from dataclasses import fields

    from ..apps.conversion import export_and_report
    from ..data.files.finding import find_inputs
    from ..data.options import Options
    from ..data.pipeline import Conversion, most_processes

    options = Options.from_keywords(**{field.name: given[field.name] for field in fields(Options)})
    num_proc = most_processes() if num_proc is None else num_proc
    export_and_report(Conversion(find_inputs(paths), options, num_proc=num_proc), out, format, overwrite)


@app.command()
def cast(
    paths: _Paths,
    style: Annotated[
        Literal["speech", "dialogue"], Option(help="Read books and plays, or a corpus of conversations.")
    ] = "speech",
    count: Annotated[int, Option(min=1, help="How many speakers to show.")] = 20,
    encoding: _Encoding = None,
    speaker_column: _SpeakerColumn = None,
) -> None:
    """List who speaks in books: their names, how much they say, and a line of theirs."""
    from ..apps.cast_list import show_cast
    from ..data.pipeline import load_cast, most_processes

    people = load_cast(paths, style, num_proc=most_processes(), encoding=encoding, speaker_column=speaker_column)
    show_cast(people, count)
