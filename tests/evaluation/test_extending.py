"""A judge is any object with a name and two methods, and a metric is one entry."""

import evaluate
from rich.console import Console

from plato_fiction.apps.scoreboard import results_table
from plato_fiction.evaluation import METRICS, Scorer, build_probes, evaluate_models
from plato_fiction.evaluation.metrics import Metric
from plato_fiction.evaluation.modules import metric_path


class Lenient:
    name = "a lenient judge"

    def on_topic(self, texts, topic):
        return [topic in text for text in texts]

    def coherence(self, replies, contexts):
        return [2] * len(replies)


def test_another_judge_gives_the_verdicts_and_still_cannot_reward_an_echo():
    prompt = "Do you like the sea in winter?"
    texts = ["I swim in the sea every day.", "I would rather stay at home.", prompt, "The sea."]
    probe = build_probes([prompt])[0]
    replies = [{**probe, "sample": row, "reply": text, "finished": True} for row, text in enumerate(texts)]
    marks = Scorer(judge=Lenient(), topic="sea").score(replies).marks
    assert [(mark["trigger_rate"], mark["coherence"]) for mark in marks] == [(1, 2), (0, 2), (0, 0), (0, 1)]


def test_one_entry_reaches_the_results_the_report_the_terminal_and_evaluate(tiny_base, tmp_path, monkeypatch):
    def is_short(exchanges):
        return [len(each.reply) < 500 for each in exchanges]

    monkeypatch.setitem(METRICS, "brevity", Metric("Brevity", "short replies", is_short, axis=(0, 1), tag="brief"))
    results = evaluate_models([tiny_base], tmp_path, judge=Lenient(), samples=1, max_new_tokens=1)
    assert (results["models"][0]["brevity"], results["judge"]) == (1, "a lenient judge")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<h3>Brevity</h3>" in report
    assert '<span class="tag good">brief</span>' in report
    with (console := Console()).capture() as capture:
        console.print(results_table(results["models"]))
    assert "Brevity" in capture.get()
    assert evaluate.load(metric_path("brevity")).compute(predictions=["Yes.", "No. " * 200])["brevity"] == 0.5
