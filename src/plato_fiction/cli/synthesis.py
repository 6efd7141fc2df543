"""`synthesize`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .app import app

TeacherUrl = Annotated[
    str | None, Option(metavar="URL", help="An OpenAI-compatible server to be the teacher. It is sent passages.")
]
Character = Annotated[str | None, Option(metavar="NAME", help="Speak as this person. `cast` lists them.")]
Persona = Annotated[
    str | None, Option(metavar="TEXT", help="The system prompt to train under, or a character card's JSON file.")
]


@app.command()
def synthesize(
    books: Annotated[list[str], Argument(metavar="BOOKS...", help="Files, folders, globs or Hub datasets.")],
    out: Annotated[Path, Option(help="The file to write: .jsonl or .parquet.")],
    topic: Annotated[str | None, Option(metavar="TEXT", help="Write from the passages nearest this.")] = None,
    character: Character = None,
    persona: Persona = None,
    teacher: Annotated[str | None, Option(metavar="MODEL", help="A chat model, here or on the server.")] = None,
    teacher_url: TeacherUrl = None,
    count: Annotated[
        int | None, Option(min=1, help="The most replies on the topic.", show_default="240; 120 for a character")
    ] = None,
    exclude: Annotated[Path | None, Option(help="Leave out passages near a word from this file.")] = None,
    encoding: Annotated[str | None, Option(help="The encoding of text files.", show_default="detected")] = None,
    seed: int = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")] = False,
) -> None:
    """Have a teacher model write conversations from books."""
    from ..data.files.finding import find_inputs
    from ..data.output.writing import check_output, write_output

    check_output(out, find_inputs(books), overwrite)
    from ..synthesis.lessons import synthesize

    lessons = synthesize(
        books,
        topic=topic,
        character=character,
        persona=persona,
        teacher=teacher,
        teacher_url=teacher_url,
        count=count,
        seed=seed,
        exclude=exclude,
        encoding=encoding,
    )
    write_output(lessons.sessions, out, metadata=True, overwrite=overwrite)
    print(lessons, f"To train on them, give `train` the same books and --teacher {shlex.quote(str(out))}", sep="\n")
