"""`evaluate` and `rate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..apps.listening import check_address
from ..errors import check_extra
from .app import app
from .inference import Host, PagePort


@app.command()
def evaluate(
    models: Annotated[list[str], Argument(help="Model folders or Hub names.")],
    out: Annotated[Path, Option(help="The folder for the report, the replies and results.json.")],
    topic: Annotated[str | None, Option(help="The topic, in a few words.", show_default="the recipe's")] = None,
    contexts: Annotated[
        list[Path] | None,
        Option(
            help="A text file with a context a line, or any dialogue format. Repeatable.",
            show_default="100 messages about the topic",
        ),
    ] = None,
    fiction: Annotated[
        list[str] | None, Option(help="Books, for voice and copying. Repeatable.", show_default="the recipe's")
    ] = None,
    quiz: Annotated[Path | None, Option(help="Your own quiz: a table with question and answer columns.")] = None,
    book_quiz: Annotated[
        str | None,
        Option(
            metavar="FILE|teacher", help="A quiz on the books, asked with and without lookup. `teacher` writes one."
        ),
    ] = None,
    base: Annotated[bool, Option(help="Add the untuned model that each was trained from.")] = True,
    judge: Annotated[str | None, Option(help="The sentence encoder that judges trigger rate and coherence.")] = None,
    sense_judge: Annotated[
        str | None, Option(metavar="MODEL", help="The chat model that judges sense, or `none`.", show_default="SmolLM3")
    ] = None,
    system: Annotated[str | None, Option(help="A system prompt for every model.")] = None,
    prompt: Annotated[
        str | None, Option(help="The system prompt that tuning has to beat.", show_default="one line on the topic")
    ] = None,
    samples: Annotated[int, Option(help="Replies to each context.")] = 2,
    candidates: Annotated[int, Option(help="Each reply is the best of this many.")] = 1,
    max_new_tokens: Annotated[int, Option(help="The longest reply.")] = 64,
    seed: Annotated[int, Option(help="The same seed draws the same replies.")] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results in --out.")] = False,
) -> None:
    """Compare models on the same contexts, and write a report."""
    from rich.console import Console

    from ..apps.scoreboard import plain, results_table
    from ..evaluation import evaluate_models
    from ..runs.layout import REPORT

    console, errors = Console(), Console(stderr=True)
    results = evaluate_models(
        models,
        out,
        topic=topic,
        contexts=contexts or (),
        fiction=fiction or (),
        quiz=quiz,
        book_quiz=book_quiz,
        base=base,
        encoder=judge,
        sense_judge=sense_judge,
        system=system,
        prompt=prompt,
        samples=samples,
        candidates=candidates,
        max_new_tokens=max_new_tokens,
        seed=seed,
        overwrite=overwrite,
        progress=lambda line: errors.print(plain(line)),
    )
    console.print(results_table(results["models"], book_quiz=results["book_quiz"]))
    for line in (*results["notes"], f"Report: {out / REPORT}"):
        console.print(plain(line), soft_wrap=True)


@app.command()
def rate(
    folder: Annotated[Path, Argument(help="The --out folder of `evaluate`.")],
    rater: Annotated[str, Option(help="The name that the page opens with. Each has its own progress.")] = "anonymous",
    host: Host = "127.0.0.1",
    port: PagePort = None,
) -> None:
    """Rate an evaluation's replies blind, on a web page. The ratings are added to its report."""
    check_extra("web", "gradio")
    check_address(host, port)
    from ..apps.pages import launch
    from ..apps.rating_page import rating_page

    launch(rating_page(folder, rater=rater), host=host, port=port)
