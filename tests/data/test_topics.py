import numpy as np
import pytest
from shelf import convert, jsonl, write

from plato_fiction import load_sessions
from plato_fiction.data.selection.topic import embed, nearest

TALKS = [
    ["Is the soup ready?", "It needs more salt and an onion."],
    ["The ship is leaving the harbour.", "Raise the sails before the tide turns."],
    ["My tax return is late.", "Ask the accountant at the bank."],
    ["宿題は終わりましたか。", "数学の試験の勉強がまだです。"],
    ["Who won the match?", "Our team scored two goals."],
    ["船が港を出ました。", "海は荒れて、波が高いですね。"],
    ["I have a toothache.", "You should see a dentist."],
    ["パンを焼きました。", "バターと卵も用意します。"],
]
AT_SEA = ["a.jsonl#2.0", "a.jsonl#6.0"]


@pytest.fixture
def corpus():
    return write("a.jsonl", jsonl({"dialog": talk} for talk in TALKS))


def test_embeddings_are_unit_vectors():
    vectors = embed(["the sea", "海", ""])
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert embed([]).shape == (0, vectors.shape[1])


@pytest.mark.parametrize("topic", ["ships and the sea", "海と船"])
def test_a_topic_in_either_language_selects_in_both(corpus, topic):
    assert list(load_sessions(corpus, "dialogue", topic=topic)["id"]) == AT_SEA


@pytest.mark.parametrize("budget", [0, 40])
def test_the_quick_score_finds_the_topic_too(corpus, budget):
    sessions, _ = convert(corpus, style="dialogue")
    chosen = nearest(lambda: sessions, len(sessions), "ships and the sea", keep=0.25, budget=budget)
    assert np.flatnonzero(chosen).tolist() == [1, 5]


def test_the_report_counts_what_was_off_topic(corpus):
    _, reports = convert(corpus, style="dialogue", topic="cooking", keep=0.5)
    assert (reports[corpus].sessions, reports[corpus].dropped) == (4, {"off topic": 4})
