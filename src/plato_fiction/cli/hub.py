"""`push`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .app import app


@app.command()
def push(
    folder: Annotated[Path, Argument(help="A model folder, or the adapter folder inside one.")],
    repo_id: Annotated[str, Argument(help="Its name on the Hub, such as you/sea-chat.")],
    public: Annotated[bool, Option("--public", help="Let anyone see it.")] = False,
) -> None:
    """Upload a model and its card to the Hugging Face Hub, privately. No books or sessions are uploaded."""
    from .. import hub

    print(hub.push(folder, repo_id, private=not public))
