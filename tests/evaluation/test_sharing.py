"""What `evaluate` writes can be passed on: it holds no passage of the books and no path."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato_fiction.apps.rating_page import rating_page
from plato_fiction.evaluation import evaluate_models
from plato_fiction.evaluation.judges import ENCODERS
from plato_fiction.evaluation.ratings import make_tasks, read_ratings, save_rating, unrated
from plato_fiction.evaluation.report import refresh_report
from plato_fiction.evaluation.results import read_results
from plato_fiction.evaluation.sharing import public_names
from plato_fiction.sessions import make_turns
from plato_fiction.text.embeddings import load_encoder

V1 = Path(__file__).parents[1] / "fixtures/v1/evaluation"
PASSAGES = {
    "en": "Upon the third day the wind, which had been foul, fell away; and the ship lay beneath a sky of brass.",
    "ja": "三日目になると、それまで吹いていた風はぱたりと止んで、船は真鍮のような空の下に横たわっていた。",
}


@pytest.fixture
def make_run(tmp_path, tiny_checkpoint, tiny_base):
    """Makes a folder as `train` leaves it, for a book of one passage, which is also held out."""

    def make(name, language="en", *, base=tiny_base, topic="the sea"):
        folder = shutil.copytree(tiny_checkpoint, tmp_path / name)
        (folder / "book.txt").write_text(f"{PASSAGES[language]}\n\n" * 3, encoding="utf-8")
        recipe = {"fiction": [str(folder / "book.txt")], "topic": topic}
        (folder / "run.json").write_text(json.dumps({"base": str(base), "languages": [language], "recipe": recipe}))
        session = {"style": "narration", "language": language, "turns": make_turns([("", PASSAGES[language])] * 2)}
        (folder / "heldout.jsonl").write_text(json.dumps(session))
        return folder

    return make


@pytest.fixture
def answer_with(monkeypatch):
    """Has each model answer a few probes of each kind by a rule."""

    def use(rule):
        def collect(model, probes, **_):
            few = [probe for probe in probes if probe["id"].endswith(("-1", "-2"))]
            return [{**probe, "sample": 0, "reply": rule(model, probe), "finished": True} for probe in few]

        monkeypatch.setattr("plato_fiction.evaluation.comparing.collect_replies", collect)

    use(lambda model, probe: "Well, that is a thought.")
    return use


def written(folder):
    return "".join(path.read_text(encoding="utf-8") for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("language", PASSAGES)
def test_default_contexts_are_about_the_topic_in_the_runs_language(make_run, answer_with, tmp_path, language):
    results = evaluate_models([make_run("tuned", language)], tmp_path / "out")
    assert PASSAGES[language] not in written(tmp_path / "out")
    assert (results["language"], results["contexts"]["topic"]) == (language, 100)
    context = read_results(tmp_path / "out")[1][0]["messages"][0]["content"]
    assert "the sea" in context
    assert context.isascii() == (language == "en")


def test_without_a_run_the_topic_sets_the_language(tiny_base, answer_with, tmp_path):
    assert evaluate_models([tiny_base], tmp_path / "out", topic="海と船")["language"] == "ja"


@pytest.mark.parametrize("language", PASSAGES)
def test_a_copy_is_scored_but_neither_shown_nor_rated(make_run, answer_with, tmp_path, language):
    tuned = make_run("tuned", language)
    answer_with(lambda model, probe: PASSAGES[language] if model == str(tuned) and "-1" in probe["id"] else "Yes.")
    results = evaluate_models([tuned], tmp_path / "out")
    assert PASSAGES[language] not in written(tmp_path / "out")
    assert results["models"][0]["copy_rate"] == 0.5
    rows = read_results(tmp_path / "out")[1]
    assert [row["id"] for row in rows if row.get("withheld")] == ["topic-1", "everyday-1", "quiz-1"]
    assert rows[0]["scores"]["response_length"] > 12
    assert {task.id for task in make_tasks(rows, "ann") if "tuned" in task.models} == {"topic-2"}


def test_a_copy_from_any_models_books_is_withheld(make_run, answer_with, tmp_path):
    answer_with(lambda model, probe: PASSAGES["ja"])
    evaluate_models([make_run("first"), make_run("second", "ja")], tmp_path / "out")
    assert PASSAGES["ja"] not in written(tmp_path / "out")
    rating_page(tmp_path / "out")  # There is nothing left to rate.


def test_no_file_names_a_folder_of_this_machine(make_run, answer_with, tiny_base, tmp_path, monkeypatch, caplog):
    load_encoder(ENCODERS["en"]).save(encoder := str(tmp_path / "minilm"), create_model_card=False)
    models = [make_run("b/tuned"), make_run("a/tuned", base=tmp_path / "lost base")]
    monkeypatch.chdir(make_run("here/tuned").parent)
    results = evaluate_models([models[0], "../a/tuned", "tuned"], out := tmp_path / "out", encoder=encoder)
    task = make_tasks(read_results(out)[1], "ann")[0]
    save_rating(out, task, rater="ann", coherence=[2, 1], winner=task.models[0])

    files = written(out) + (models[0] / "evaluation.json").read_text()
    assert not [path for path in (tmp_path.parent, "../", "lost base") if str(path) in files]
    untuned = [f"{tiny_base.name} + prompt", tiny_base.name]
    assert [model["name"] for model in results["models"]] == ["b/tuned", "a/tuned", "tuned", *untuned]
    assert results["notes"] == ["The untuned base of a/tuned is left out."]
    assert "lost base" in caplog.text


STARTS = ["/", "/home/ann/", "/Users/ann/", "C:\\Users\\ann\\", "~ann/", "../", "../../home/ann/"]
relative = st.lists(st.sampled_from(["out", "a", "out (2)", "model", "評価"]), min_size=1, max_size=3).map("/".join)
private = st.builds(str.__add__, st.sampled_from(STARTS), relative | st.just(""))


@given(st.lists(relative, unique=True), st.lists(private, unique=True), st.randoms())
def test_public_names_tell_models_apart_and_give_nothing_away(kept, hidden, rng):
    names = rng.sample(kept + hidden, len(kept + hidden))
    labels = public_names(names)
    assert list(labels) == names
    assert len(set(labels.values())) == len(names)
    assert [labels[name] for name in kept] == kept
    assert not [label for label in labels.values() if label[0] in "/~" or any(x in label for x in ("ann", "..", ":"))]
    assert list(public_names(list(labels.values())).values()) == list(labels.values())


def test_an_evaluation_from_version_1_opens_is_rated_and_renders_clean(tmp_path):
    folder = shutil.copytree(V1, tmp_path / "report")
    results, rows = read_results(folder)
    assert results == json.loads((V1 / "results.json").read_bytes())
    assert (len(rows), len(read_ratings(folder))) == (15, 4)
    for task in unrated(make_tasks(rows, "ann"), read_ratings(folder), "ann"):
        save_rating(folder, task, rater="ann", coherence=[1, 1], winner=None)
    refresh_report(folder, results, rows)

    report = (folder / "report.html").read_text(encoding="utf-8")
    assert "Blind ratings: 8." in report
    assert all(name in report for name in ("older/out", "HuggingFaceTB/SmolLM2-135M-Instruct", "judged by minilm"))
    assert "The untuned base of older/out is left out." in report
    assert not [text for text in ("/home", "ann/", "lost base", PASSAGES["en"]) if text in report]
