"""`synthesize`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .app import app

TeacherUrl = Annotated[
    str | None, Option(metavar="URL", help="An OpenAI-compatible server to be the teacher. It is sent passages.")
]


@app.command()
def synthesize(
    books: Annotated[list[str], Argument(metavar="BOOKS...", help="Files, folders, globs or Hub datasets.")],
    out: Annotated[Path, Option(help="The file to write: .jsonl or .parquet.")],
    topic: Annotated[str | None, Option(metavar="TEXT", help="Write from the passages nearest this.")] = None,
    teacher: Annotated[str | None, Option(metavar="MODEL", help="A chat model, here or on the server.")] = None,
    teacher_url: TeacherUrl = None,
    count: Annotated[int, Option(min=1, help="Passages to write from.")] = 150,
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
        teacher=teacher,
        teacher_url=teacher_url,
        count=count,
        seed=seed,
        exclude=exclude,
        encoding=encoding,
    )
    write_output(lessons.sessions, out, metadata=True, overwrite=overwrite)
    print(lessons)
