"""The page on which people rate replies. Model names never leave the server, and no state stays on it."""

import json
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from ..errors import check_extra
from ..evaluation.ratings import Task, make_tasks, rated, read_ratings, save_rating, speaker, unrated
from ..evaluation.report import refresh_report
from ..evaluation.results import read_results
from ..support.files import Json

_LEVELS = [("0: incoherent", 0), ("1: partly", 1), ("2: fully coherent", 2)]
_BETTER = ("A", "Tie", "B")
#: Keeps the name for a reload, and brings the new context into view.
_AFTER_A_MOVE = """(name, warning) => {
    if (warning) return;
    history.replaceState(null, "", "?" + new URLSearchParams({rater: name}));
    scrollTo(0, 0);
}"""


def rating_page(folder: str | Path, *, rater: str = "anonymous") -> Any:
    """A gradio page for the folder that `evaluate` wrote. It opens as `rater`, and resumes where each has stopped."""
    folder = Path(folder)
    results, rows = read_results(folder)
    check_extra("web", "gradio")
    import gradio as gr

    in_report = refresh_report(folder, results, rows)  # This also stops the command if the ratings are damaged.
    tasks_of = lru_cache(16)(partial(make_tasks, rows))
    sides = min(2, len(results["models"]))

    def show(who: str, task: Task | None = None) -> dict[Any, Any]:
        """This task with the answers that it was given, or else the next that has none."""
        tasks, ratings = tasks_of(who), read_ratings(folder)
        done = rated(tasks, ratings, who)
        task = task or next(iter(unrated(tasks, ratings, who)), None)
        earlier = [each for each, _ in done]
        rating = done[earlier.index(task)][1] if task in earlier else None
        can_go_back = bool(earlier) and task != earlier[0]
        page = {name: who, warning: "", form: gr.update(visible=bool(task)), back: gr.update(interactive=can_go_back)}
        page[forward] = gr.update(visible=bool(task))
        if not task:
            report = "report.html includes them" if in_report else "report.html, which was edited, is left as it is"
            return page | {shown: None, status: f"All {len(tasks)} are rated, and {report}. Thank you."}
        note = "Saving replaces your earlier answers." if rating else "Each is saved at once, so stop when you like."
        return page | {
            shown: {"rater": who, "place": tasks.index(task), "digest": _digest(task), "is_rated": bool(rating)},
            status: f"{len(done)} of {len(tasks)} rated. {note}",
            context: "\n".join(f"{speaker(message)}: {message['content']}" for message in task.messages),
            **dict(zip(replies, task.replies, strict=True)),
            **dict(zip([better, *levels], _answers(task, rating), strict=True)),
        }

    def task_of(seen: Json | None) -> Task | None:
        """What a tab shows, unless it was opened on other replies."""
        found = tasks_of(seen["rater"])[seen["place"] :][:1] if seen else []
        return found[0] if seen and found and _digest(found[0]) == seen["digest"] else None

    def begin(request: gr.Request) -> dict[Any, Any]:
        return switch(dict(request.query_params).get("rater", ""))

    def switch(who: str) -> dict[Any, Any]:
        return show(who.strip() or rater)

    def go_back(who: str, seen: Json | None) -> dict[Any, Any]:
        who, task = who.strip() or rater, task_of(seen)
        earlier = [each for each, _ in rated(tasks_of(who), read_ratings(folder), who)]
        earlier = earlier[: earlier.index(task)] if task in earlier else earlier
        return show(who, earlier[-1] if earlier else None)

    def save(who: str, seen: Json, best: str | None, *coherence: int) -> dict[Any, Any]:
        nonlocal in_report
        who = who.strip() or rater
        if not (task := task_of(seen)):
            return {warning: "**These replies are no longer the ones being rated. Reload the page.**"}
        if None in coherence or (sides == 2 and best is None):
            return {warning: "**Answer every question first.**"}
        if rated([task], read_ratings(folder), who) and not (seen["is_rated"] and seen["rater"] == who):
            advice = "If that was you, reload the page. If not, type your own name at the top and save again."
            return {warning: f"**Someone has already rated these under the same name.** {advice}"}
        winner = dict(zip("AB", task.models, strict=False)).get(best or "")
        save_rating(folder, task, rater=who, coherence=coherence, winner=winner)
        in_report = refresh_report(folder, results, rows)
        return show(who)

    with gr.Blocks(title="Rate replies", analytics_enabled=False) as blocks:
        shown = gr.JSON(visible=False)  # The tab keeps this, so it outlasts a restart of the server.
        gr.Markdown("# Rate replies")
        name = gr.Textbox(rater, label="Rating as", info="Not you? Type your own name and press Enter.", max_lines=1)
        status = gr.Markdown()
        with gr.Column() as form:
            context = gr.Textbox(label="Conversation", interactive=False, max_lines=30, autoscroll=False)
            replies, levels = [], []
            with gr.Row():
                for side in "AB"[:sides]:
                    with gr.Column():
                        replies.append(gr.Textbox(label=f"Reply {side}", interactive=False, lines=4, autoscroll=False))
                        levels.append(gr.Radio(_LEVELS, label=f"How coherent is {side}?"))
            better = gr.Radio(_BETTER, label="Which reply is better?", visible=sides == 2)
        warning = gr.Markdown()
        with gr.Row():
            back = gr.Button("Back", min_width=80)
            forward = gr.Button("Save and continue", variant="primary", scale=3)
        outputs = [shown, name, status, form, context, *replies, *levels, better, warning, back, forward]
        quietly = {"api_visibility": "private", "show_progress": "hidden", "concurrency_id": "ratings"}
        blocks.load(begin, None, outputs, **quietly)
        for moved in (
            name.submit(switch, name, outputs, **quietly),
            back.click(go_back, [name, shown], outputs, **quietly),
            forward.click(save, [name, shown, better, *levels], outputs, **quietly),
        ):
            moved.success(None, [name, warning], js=_AFTER_A_MOVE)
    return blocks


def _digest(task: Task) -> str:
    return xxh3_64_hexdigest(json.dumps([task.id, task.messages, task.replies]).encode())


def _answers(task: Task, rating: Json | None) -> list[Any]:
    """The better side, and each side's coherence."""
    if not rating:
        return [None] * (1 + len(task.models))
    side = dict(zip(task.models, "AB", strict=False)).get(rating["winner"], "Tie")
    return [side, *(rating["coherence"][rating["models"].index(model)] for model in task.models)]
