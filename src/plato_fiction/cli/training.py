"""`inspect`, `init` and `train`."""

import gc
import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ..sessions import Style
from .app import app
from .output import hide_dataset_bars
from .synthesis import Character, Persona, TeacherUrl

Context = Literal["bidirectional", "causal"]
Out = Annotated[Path, Option(metavar="DIR", help="The folder to save the model in.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the result in that folder.")]


@app.command()
def inspect(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Books, dialogue, or a file of sessions.")],
    style: Annotated[Style | None, Option(show_default="narration; speech with --character")] = None,
    character: Annotated[str | None, Option(metavar="NAME", help="Show this person's sessions.")] = None,
    min_words: Annotated[int, Option(help="Narration merges sentences up to this many words.")] = 12,
    max_turns: Annotated[int | None, Option(help="Turns in a session.")] = None,
    start: Annotated[int, Option(min=0, help="The first session to show.")] = 0,
    count: Annotated[int, Option(min=1, help="How many sessions to show.")] = 3,
    model: Annotated[str | None, Option(help="Show the sample in this model's tokens.")] = None,
) -> None:
    """Show sessions, and the token, role, type and label rows of a sample."""
    from rich.console import Console

    from ..apps.conversion import show_session
    from ..data import load_sessions

    sessions = load_sessions(paths, style, character=character, min_words=min_words, max_turns=max_turns)
    if start >= len(sessions):
        raise typer.BadParameter(f"there are only {len(sessions):,} sessions", param_hint="--start")
    nearby = sessions.select(range(start, min(len(sessions), start + max(count, 500))))
    console = Console()
    console.print(f"{len(sessions):,} sessions\n", *map(show_session, nearby.take(min(count, len(nearby)))), sep="\n")
    from ..apps.inspection import show_sample  # The sessions can be read while torch loads.

    console.print(*show_sample(nearby, model, console.width), sep="\n")


@app.command()
def init(
    out: Out,
    base: Annotated[str | None, Option(metavar="MODEL", help="A causal LM to convert: a Hub name or a folder.")] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="An untrained model, such as plato-k-24L.")] = None,
    corpus: Annotated[list[str] | None, Option(metavar="PATH", help="Text to train a preset's tokenizer on.")] = None,
    context: Annotated[Context, Option(help="How the model reads what precedes its reply.")] = "bidirectional",
    overwrite: Overwrite = False,
) -> None:
    """Make an untuned PlatoK model, from a pretrained one or from scratch."""
    from ..training.init import init

    init(out, base=base, preset=preset, corpus=corpus or [], context=context, overwrite=overwrite)
    print(f"Saved in {out}. Next: plato-fiction train --base {shlex.quote(str(out))} ...")


@app.command()
def train(
    out: Out,
    recipe: Annotated[str | None, Argument(help="A YAML file, or the named recipe `paper`.")] = None,
    base: Annotated[str | None, Option(metavar="MODEL", help="A Hub name or a folder, plain or converted.")] = None,
    fiction: Annotated[list[str] | None, Option(metavar="PATH", help="Books. May be repeated.")] = None,
    dialogue: Annotated[list[str] | None, Option(metavar="PATH", help="Conversations. May be repeated.")] = None,
    topic: Annotated[str | None, Option(metavar="TEXT", help="Learn from the passages nearest this.")] = None,
    character: Character = None,
    teacher: Annotated[
        str | None,
        Option(metavar="MODEL", help="Writes conversations from the books; `none` trains on their own text."),
    ] = None,
    teacher_url: TeacherUrl = None,
    persona: Persona = None,
    exclude: Annotated[str | None, Option(metavar="FILE", help="Drop sessions with a word listed here.")] = None,
    encoding: Annotated[str | None, Option(help="The files' encoding, if it cannot be detected.")] = None,
    context: Annotated[Context | None, Option(help="How the model reads what precedes its reply.")] = None,
    lora: Annotated[bool | None, Option(help="Train an adapter instead of every weight.")] = None,
    plain: Annotated[bool | None, Option(help="Save the base's own architecture, for vLLM or llama.cpp.")] = None,
    max_steps: Annotated[int | None, Option(min=1, help="By default, what suits the hardware.")] = None,
    seed: int | None = None,
    set_: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any other recipe setting.")] = None,
    compare: Annotated[bool, Option(help="End with a short comparison against the untuned base.")] = True,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show a few real samples and the time and memory to come, and stop.")
    ] = False,
    resume: Annotated[bool, Option("--resume", help="Continue from the last whole checkpoint.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Tune a model on books, dialogue or both. Flags override the recipe."""
    from ..runs.recipe import Recipe, parse_settings
    from ..training.train import train

    settings = parse_settings(
        set_ or [],
        base=base,
        fiction=fiction,
        dialogue=dialogue,
        topic=topic,
        character=character,
        teacher=teacher,
        teacher_url=teacher_url,
        persona=persona,
        exclude=exclude,
        encoding=encoding,
        context=context,
        lora=lora,
        plain=plain,
        max_steps=max_steps,
        seed=seed,
    )
    hide_dataset_bars()  # A run would show one for each source, style and split.
    if dry_run:
        from rich.console import Console

        from ..apps.preview import show_preview
        from ..training.preview import preview

        Console().print(show_preview(preview(Recipe.load(recipe, **settings), out)))
        return
    try:
        train(Recipe.load(recipe, **settings), out=out, resume=resume, overwrite=overwrite)
    except KeyboardInterrupt as interruption:
        print(interruption, file=sys.stderr)
        raise
    from accelerate import PartialState

    ranks = PartialState()
    ranks.destroy_process_group()
    if not ranks.is_main_process:
        return
    print(f"Saved in {out}. Next: plato-fiction chat {shlex.quote(str(out))}", flush=True)
    if compare:
        from rich.console import Console

        from ..apps.scoreboard import before_and_after

        gc.collect()  # The trainer refers to itself, and would keep its weights and optimiser in memory.
        with (console := Console()).status("Comparing it with the untuned base"):
            comparison = before_and_after(out)
        console.print(comparison)
