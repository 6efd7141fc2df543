"""`evaluate`, `rate` and the closing table of `train`, on tiny random models."""

import json
import shutil

import pytest
from lxml import html
from rich.console import Console
from typer.testing import CliRunner

from plato_fiction import InputError
from plato_fiction.apps.rating_page import rating_page
from plato_fiction.apps.scoreboard import before_and_after
from plato_fiction.cli import app
from plato_fiction.evaluation import build_probes, collect_replies, evaluate_models, sense
from plato_fiction.evaluation.ratings import make_tasks, read_ratings, save_rating, summarize_ratings, unrated
from plato_fiction.evaluation.results import read_results
from plato_fiction.evaluation.runs import Run

MARKUP = "<script>alert(1)</script> [red]sea[/red] {{ 1 + 1 }}"
QUICK = {"samples": 1, "max_new_tokens": 4}


@pytest.fixture(scope="module")
def work(tmp_path_factory, tiny_base, tiny_checkpoint):
    """A folder as `train` leaves it, with contexts and a book beside it."""
    work = tmp_path_factory.mktemp("my 評価")
    shutil.copytree(tiny_checkpoint, work / "tuned")
    (work / "book.txt").write_text(
        "\n\n".join(f"On day {day} the ship sailed on, and the crew watched the sky for rain." for day in range(30))
    )
    run = {"base": str(tiny_base), "recipe": {"fiction": [str(work / "book.txt")], "topic": "the sea"}}
    (work / "tuned" / "run.json").write_text(json.dumps(run))
    (work / "contexts.txt").write_text(f"{MARKUP}\nIs the ship ready?\n")
    return work


@pytest.fixture(scope="module")
def evaluated(work):
    options = ["--topic", MARKUP, "--contexts", work / "contexts.txt", "--max-new-tokens", "4", "--out", work / "out"]
    result = CliRunner().invoke(app, ["evaluate", *map(str, [work / "tuned", *options])], catch_exceptions=False)
    assert "Trigger rate" in result.stdout
    assert " ".join(result.stderr.split()).count("244 of 244 replies") == 3
    return work / "out"


@pytest.fixture
def folder(evaluated, tmp_path):
    return shutil.copytree(evaluated, tmp_path / "out")


def test_results_follow_the_command_line_and_end_with_the_base(evaluated, tiny_base):
    results, rows = read_results(evaluated)
    tuned, prompted, base = results["models"]
    assert [tuned["name"], prompted["name"], base["name"]] == ["tuned", f"{tiny_base.name} + prompt", tiny_base.name]
    assert MARKUP in results["settings"]["prompt"]
    assert [row["reply"] for row in rows[244:488]] != [row["reply"] for row in rows[488:]]
    assert results["baseline"] == base["name"]
    assert len(rows) == 3 * 2 * (2 + 60 + 60)
    lengths = [row["scores"]["response_length"] for row in rows[:4]]
    assert tuned["response_length"] == pytest.approx(sum(lengths) / 4)
    assert tuned["differences"]["voice"]["value"] == pytest.approx(tuned["voice"] - base["voice"])
    assert all(low <= tuned[name] <= high for name, (low, high) in tuned["intervals"].items())


def test_the_report_stands_alone_and_shows_markup_as_text(evaluated, work):
    source = (evaluated / "report.html").read_text(encoding="utf-8")
    page = html.fromstring(source)
    assert not page.xpath("//script | //link | //*[@src] | //*[@href]")
    assert page.findtext(".//h1") == MARKUP
    assert len(page.xpath("//figure//svg")) == 18
    assert str(work) not in source


def test_the_model_card_gets_figures_without_paths(evaluated, work):
    text = (work / "tuned" / "evaluation.json").read_text(encoding="utf-8")
    assert [model["name"] for model in json.loads(text)["models"]] == ["base", "base + prompt", "tuned"]
    assert json.loads(text)["models"][1]["metrics"]["trigger_rate"].keys() == {"value", "low", "high"}
    assert work.name not in text


def test_the_recipe_supplies_topic_and_books(work, tmp_path):
    shutil.copytree(work / "tuned", tmp_path / "tuned")
    results = evaluate_models([tmp_path / "tuned"], tmp_path / "out", base=False, **QUICK)
    assert (results["topic"], results["contexts"]["topic"], len(results["models"])) == ("the sea", 100, 1)
    assert results["models"][0]["copy_rate"] == 0


def test_the_judge_of_sense_is_not_the_model_that_wrote_a_file_of_lessons(work, tmp_path, monkeypatch):
    shutil.copytree(work / "tuned", tmp_path / "tuned")
    run = {"teacher": "some/writer", "recipe": {"fiction": [str(work / "book.txt")], "teacher": "lessons.jsonl"}}
    (tmp_path / "tuned/run.json").write_text(json.dumps(run))
    avoided = []
    monkeypatch.setattr(sense, "default_judge", lambda _, teachers: avoided.extend(teachers) or "none")
    evaluate_models([tmp_path / "tuned"], tmp_path / "out", contexts=[work / "contexts.txt"], **QUICK)
    assert avoided == ["some/writer"]


def test_a_plain_model_has_no_voice_rather_than_none_at_all(tiny_base, work, folder):
    (folder / "notes.txt").write_text("mine")
    results = evaluate_models([tiny_base], folder, contexts=[work / "contexts.txt"], overwrite=True, **QUICK)
    assert [results["models"][0][name] for name in ("voice", "copy_rate", "trigger_rate")] == [None] * 3
    assert "not measured" in (folder / "report.html").read_text(encoding="utf-8")
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("models", "options", "cause"),
    [
        (["tuned", "missing"], {}, "no model folder"),
        (["tuned", "tuned"], {}, "named twice"),
        (["tuned"], {"samples": 0}, "samples must be"),
        (["tuned"], {"topic": " "}, "topic is empty"),
        (["tuned"], {"fiction": ["no-such-book.txt"]}, "no-such-book.txt"),
    ],
)
def test_bad_input_is_refused_before_any_reply(work, tmp_path, models, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_models([work / name for name in models], tmp_path / "out", progress=pytest.fail, **options)
    assert not (tmp_path / "out").exists()


def test_a_run_in_another_language_needs_contexts(tiny_checkpoint, tmp_path):
    (shutil.copytree(tiny_checkpoint, tmp_path / "tuned") / "run.json").write_text('{"languages": ["und"]}')
    with pytest.raises(InputError, match="--contexts"):
        evaluate_models([tmp_path / "tuned"], tmp_path / "out")


def test_results_are_not_replaced_unasked_and_rated_ones_never(work, folder):
    with pytest.raises(InputError, match="--overwrite"):
        evaluate_models([work / "tuned"], folder)
    save_rating(folder, make_tasks(read_results(folder)[1], "a")[0], rater="a", coherence=[1, 1], winner=None)
    with pytest.raises(InputError, match="holds ratings"):
        evaluate_models([work / "tuned"], folder, overwrite=True)


def test_replies_are_plain_seeded_and_independent(tiny_checkpoint):
    probes = build_probes(["Is the ship ready?"])[:1]
    first, again = (collect_replies(tiny_checkpoint, probes, samples=2, max_new_tokens=8) for _ in range(2))
    assert json.loads(json.dumps(first)) == again
    assert first[0]["reply"] != first[1]["reply"]


@pytest.mark.parametrize("judged", [True, False])
def test_the_closing_table_works_with_and_without_a_judge(work, monkeypatch, judged):
    if not judged:
        monkeypatch.setattr("plato_fiction.evaluation.judges.ENCODERS", {"en": str(work / "missing")})
    console = Console(width=120)
    with console.capture() as capture:
        console.print(before_and_after(work / "tuned"))
    assert all(word in capture.get() for word in ("before", "after", "Response length", "Voice"))
    assert ("Trigger rate" in capture.get()) is judged
    assert ("could not be loaded" in capture.get()) is not judged


def test_the_closing_table_is_left_out_for_another_language(tmp_path, tiny_base):
    (tmp_path / "run.json").write_text(json.dumps({"base": str(tiny_base), "languages": ["und"]}))
    [note] = before_and_after(tmp_path).renderables
    assert "only in English and Japanese" in note.plain


def test_a_run_is_found_from_its_adapter_and_its_books_are_read_as_in_training(tmp_path):
    story = "The crew watched the sky for rain, and the cook sang «до свидания» to the gulls."
    (tmp_path / "books.csv").write_text(f'id,tale\n1,"{story}"\n', encoding="cp1251")
    recipe = {"fiction": [str(tmp_path / "books.csv")], "encoding": "cp1251", "columns": {"text": "tale"}}
    (tmp_path / "run.json").write_text(json.dumps({"recipe": recipe}))
    (tmp_path / "adapter").mkdir()
    assert Run.find(tmp_path / "adapter").books().passages == [story]


def test_tasks_cover_every_pair_once_in_shuffled_order_and_sides():
    rows = [
        {"kind": "topic", "sample": 0, "id": str(context), "model": model, "reply": model, "messages": []}
        for model in "xyz"
        for context in range(100)
    ]
    tasks = make_tasks(rows, "a")
    assert len({(task.id, frozenset(task.models)) for task in tasks}) == len(tasks) == 300
    assert 70 < sum(task.models[0] == "x" for task in tasks) < 130
    assert all(task.replies == task.models for task in tasks)
    assert [task.id for task in tasks] != [task.id for task in make_tasks(rows, "b")]


def test_ratings_resume_and_are_credited_to_the_model_whatever_its_side(folder):
    results, rows = read_results(folder)
    tuned, _, base = names = [model["name"] for model in results["models"]]
    rows = [row for row in rows if row["model"] in (tuned, base)]
    for rater in "abcd":
        task = make_tasks(rows, rater)[0]
        save_rating(folder, task, rater=rater, coherence=[2 * (name == tuned) for name in task.models], winner=tuned)
    ratings = read_ratings(folder)
    assert len(unrated(make_tasks(rows, "a"), ratings, "a")) == 1
    summary = summarize_ratings(ratings, names)
    assert [summary["coherence"][name]["value"] for name in (tuned, base)] == [2, 0]
    assert summary["pairs"][0]["shares"]["win"]["value"] == 1


@pytest.mark.parametrize(("line", "cause"), [('{"format": 2}', "upgrade"), ('{"rater', "line 1"), ("{}", "needs")])
def test_unreadable_ratings_are_named(folder, line, cause):
    (folder / "ratings.jsonl").write_text(line)
    with pytest.raises(InputError, match=cause):
        rating_page(folder)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_rating_in_a_browser_is_blind_and_reaches_the_report(folder, tiny_base):
    from playwright.sync_api import expect, sync_playwright

    tasks = make_tasks(read_results(folder)[1], "anonymous")
    server = rating_page(folder)
    _, url, _ = server.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    try:
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.route(lambda address: not address.startswith(url), lambda route: route.abort())
            page.goto(url)
            for done, task in enumerate(tasks):
                expect(page.get_by_text(f"{done} of 6 rated")).to_be_visible(timeout=30_000)
                expect(page.get_by_label("Conversation")).to_have_value(
                    f"User: {task.messages[0]['content']}", timeout=30_000
                )
                assert tiny_base.name not in page.content()
                page.get_by_label("2: fully coherent").first.check()
                if task is tasks[0]:
                    page.get_by_role("button", name="Save and continue").click()
                    expect(page.get_by_text("Answer every question first.")).to_be_visible(timeout=30_000)
                page.get_by_label("0: incoherent").last.check()
                page.get_by_label("A", exact=True).check()
                page.get_by_role("button", name="Save and continue").click()
            expect(page.get_by_text("All 6 are rated")).to_be_visible(timeout=30_000)
    finally:
        server.close()
    assert [(row["winner"], row["coherence"]) for row in read_ratings(folder)] == [
        (task.models[0], [2, 0]) for task in tasks
    ]
    assert "Rated by people" in (folder / "report.html").read_text(encoding="utf-8")
