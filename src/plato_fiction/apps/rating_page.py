"""The page on which people rate replies. Model names never leave the server."""

from pathlib import Path
from typing import Any

from ..errors import check_extra
from ..evaluation.ratings import Task, make_tasks, read_ratings, save_rating, unrated
from ..evaluation.report import refresh_report
from ..evaluation.results import read_results
from ..sessions import ASSISTANT, USER

_LEVELS = [("0: incoherent", 0), ("1: partly", 1), ("2: fully coherent", 2)]
_BETTER = ("A", "Tie", "B")
_SPEAKERS = {USER: "User", ASSISTANT: "Model"}


def rating_page(folder: str | Path, *, rater: str = "anonymous") -> Any:
    """A gradio page for the folder that `evaluate` wrote. It resumes where `rater` stopped."""
    folder = Path(folder)
    results, rows = read_results(folder)
    read_ratings(folder)  # A damaged file should stop the command, not the page.
    check_extra("web", "gradio")
    import gradio as gr

    tasks = make_tasks(rows, rater)
    sides = min(2, len(results["models"]))

    def show_next() -> list[Any]:
        left = unrated(tasks, read_ratings(folder), rater)
        if not left:
            done = f"All {len(tasks)} are rated, and report.html includes them. Thank you."
            return [None, done, gr.update(visible=False), "", *[""] * sides, *[None] * (sides + 1)]
        status = f"{len(tasks) - len(left)} of {len(tasks)} rated. Each is saved at once, so stop whenever you like."
        return [left[0], status, gr.update(visible=True), _transcript(left[0]), *left[0].replies, *[None] * (sides + 1)]

    def save(task: Task | None, better: str | None, *levels: int) -> Any:
        if task is None or None in levels or (sides == 2 and better is None):
            return {status: "**Answer every question first.**"}
        winner = dict(zip("AB", task.models, strict=False)).get(better or "")
        save_rating(folder, task, rater=rater, coherence=levels, winner=winner)
        refresh_report(folder, results, rows)
        return show_next()

    with gr.Blocks(title="Rate replies", analytics_enabled=False) as page:
        task = gr.State()
        gr.Markdown("# Rate replies")
        status = gr.Markdown()
        with gr.Column() as form:
            context = gr.Textbox(label="Conversation", interactive=False, max_lines=30)
            replies, levels = [], []
            with gr.Row():
                for side in "AB"[:sides]:
                    with gr.Column():
                        replies.append(gr.Textbox(label=f"Reply {side}", interactive=False, lines=5))
                        levels.append(gr.Radio(_LEVELS, label=f"How coherent is {side}?"))
            better = gr.Radio(_BETTER, label="Which reply is better?", visible=sides == 2)
            button = gr.Button("Save and continue", variant="primary")
        shown = [task, status, form, context, *replies, *levels, better]
        page.load(show_next, outputs=shown, api_visibility="private", show_progress="hidden")
        button.click(save, [task, better, *levels], shown, api_visibility="private", show_progress="hidden")
    return page


def _transcript(task: Task) -> str:
    return "\n".join(
        f"{message.get('name') or _SPEAKERS.get(message['role'], 'System')}: {message['content']}"
        for message in task.messages
    )
