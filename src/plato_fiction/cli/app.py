"""The application that each command module adds itself to."""

import typer

app = typer.Typer(
    help="Turn fiction into conversations and tune a chat model on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _commands() -> None:
    pass
