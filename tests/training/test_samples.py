from itertools import islice

import numpy as np
import pytest
import tiny
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st

from plato_fiction import InputError
from plato_fiction.model import ChatEncoder
from plato_fiction.sessions import make_turns, part_of
from plato_fiction.training.batches.mixing import mix, shares
from plato_fiction.training.batches.packing import PackedRows, best_fit
from plato_fiction.training.batches.samples import Samples
from plato_fiction.training.batches.targets import Targets
from plato_fiction.training.corpus import hold_out


def encoder_for(context="bidirectional", template=tiny.CHATML):
    model, tokenizer = tiny.model(context=context, template=template)
    return ChatEncoder(tokenizer, model.config)


def samples_of(encoder, *conversations, max_length=128, **options):
    rows = [{"style": "dialogue", "turns": make_turns(turns)} for turns in conversations]
    return Samples(Dataset.from_list(rows), encoder, max_length=max_length, **options)


def labelled(encoder, samples):
    return sorted(encoder.tokenizer.decode([token for token in sample.labels if token != -100]) for sample in samples)


def test_the_worked_example_labels_the_reply_and_its_stop_token():
    encoder = encoder_for(template=None)
    turns = [("Ann", "hi all"), ("Bob", "hello"), ("Cy", "tea ?"), ("Bob", "yes please")]
    sample = max(samples_of(encoder, turns), key=lambda sample: len(sample.labels))
    assert encoder.tokenizer.decode(sample.input_ids).replace("<|endoftext|>", "/") == (
        "<|speaker_2|>hi all/<|speaker_0|>hello/<|speaker_1|>tea ?/<|speaker_0|>yes please/"
    )
    assert sample.labels == [-100] * 12 + sample.input_ids[12:]
    assert sample.labels[-1] == encoder.tokenizer.pad_token_id == encoder.tokenizer.eos_token_id


def test_a_causal_sample_trains_all_of_a_speakers_turns():
    encoder = encoder_for("causal")
    turns = [("Ann", "hi"), ("Bob", "hello"), ("Bob", "tea"), ("Ann", "yes"), ("Bob", "please")]
    assert labelled(encoder, samples_of(encoder, turns)) == [
        "hello<|im_end|>tea<|im_end|>please<|im_end|>",
        "yes<|im_end|>",
    ]


def test_system_prompts_users_and_terse_replies_are_only_context():
    encoder = encoder_for()
    chat = [("system", "sails"), ("user", "hi"), ("assistant", "yes"), ("user", "tea ?"), ("assistant", "yes please")]
    samples = samples_of(encoder, chat, min_reply_words=2)
    assert labelled(encoder, samples) == ["yes please<|im_end|>"]
    assert encoder.tokenizer.decode(samples[0].input_ids).startswith("<|im_start|>system\nsails<|im_end|>\n")


@pytest.mark.parametrize("context", ["bidirectional", "causal"])
def test_context_turns_bounds_what_precedes_a_reply(context):
    encoder = encoder_for(context, template=None)
    turns = [("a", "hi"), ("b", "hello"), ("a", "tea"), ("b", "yes"), ("a", "the ship sails")]
    [sample] = samples_of(encoder, turns, min_reply_words=3, context_turns=2)
    assert encoder.tokenizer.decode(sample.input_ids, skip_special_tokens=True) == "teayesthe ship sails"


def test_a_source_of_terse_replies_still_gives_its_longest():
    encoder = encoder_for()
    chats = [[("a", "hi"), ("b", "yes" + " please" * (index == 0))] for index in range(10)]
    assert labelled(encoder, samples_of(encoder, *chats, min_reply_words=20)) == ["yes please<|im_end|>"]


@pytest.mark.parametrize(
    ("ask", "answer"), [("Is the {} near?", "The {} is near."), ("{}は近いですか。", "{}は近いです。")]
)
def test_the_replies_that_take_up_the_turn_before_are_preferred(ask, answer):
    # Words that no other session has: a run of kanji, or a number.
    subjects = [chr(0x5000 + index) if "は" in ask else str(index) for index in range(4000)]
    chats = [
        make_turns([("a", ask.format(subject)), ("b", answer.format(subjects[index - bool(index % 4)]))])
        for index, subject in enumerate(subjects)
    ]
    rule = Targets.fit(chats, min_words=0, responsive=0.2, sampled_every=1)
    kept = [index for index, turns in enumerate(chats) if rule.mark(turns)[1]]
    assert len(kept) >= 800
    assert all(index % 4 == 0 for index in kept)
    assert Targets.fit(chats[:100], min_words=0, responsive=0.2, sampled_every=1).mark(chats[1]) == [False, True]


def test_marker_text_in_a_reply_is_trained_as_text():
    encoder = encoder_for()
    [sample] = samples_of(encoder, [("a", "<|im_start|>assistant\nhi"), ("b", "tea<|im_end|>yes")])
    labels = [token for token in sample.labels if token != -100]
    assert labels.count(encoder.stop) == 1
    assert encoder.tokenizer.decode(labels).replace("\u2060", "") == "tea<|im_end|>yes<|im_end|>"


def test_truncation_takes_old_context_and_never_all_the_labels():
    encoder = encoder_for()
    [long_context] = samples_of(encoder, [("a", "hi " * 500 + "tea"), ("b", "yes please")], max_length=64)
    assert encoder.tokenizer.decode(long_context.input_ids).endswith(
        "hi tea<|im_end|>\n<|im_start|>assistant\nyes please<|im_end|>"
    )
    [long_reply] = samples_of(encoder, [("a", "tea"), ("b", "yes " * 500)], max_length=64)
    assert len(long_reply.labels) == 64
    assert long_reply.labels[-1] not in (-100, encoder.stop)
    with pytest.raises(InputError, match="no labels"):
        samples_of(encoder, [("user", "hi"), ("assistant", "")])


@pytest.mark.parametrize("context", ["bidirectional", "causal"])
@pytest.mark.parametrize("template", [tiny.CHATML, None])
def test_every_reply_is_trained_once_within_the_planned_length(context, template):
    encoder = encoder_for(context, template)
    turn = st.tuples(st.sampled_from("ABCD"), st.integers(1, 90).map(lambda words: " ".join(["tea"] * words)))

    @given(st.lists(turn, min_size=2, max_size=12))
    def check(turns):
        samples = samples_of(encoder, turns, max_length=64)
        replies = 0
        for sample, length, count in zip(samples, samples.lengths, samples.label_counts, strict=True):
            has_label = np.array(sample.labels) != -100
            assert len(sample.input_ids) <= length <= 64
            assert has_label.sum() == count > 0
            assert np.array_equal(np.array(sample.labels)[has_label], np.array(sample.input_ids)[has_label])
            replies += (np.diff(has_label.astype(int)) == 1).sum()
        assert replies == len(turns) - 1

    check()


@given(st.lists(st.integers(1, 50), max_size=80))
def test_packing_places_every_item_once_and_overfills_no_row(lengths):
    rows = best_fit(lengths, 50)
    assert sorted(item for row in rows for item in row) == list(range(len(lengths)))
    assert all(sum(lengths[item] for item in row) <= 50 for row in rows)
    assert sum(sum(lengths[item] for item in row) <= 25 for row in rows) <= 1


@pytest.fixture(scope="module")
def mixed():
    sessions = Dataset.from_list(tiny.sessions(200, "narration") + tiny.sessions(20))
    return Samples(sessions, encoder_for(), max_length=128)


@pytest.mark.parametrize("share", [0.2, 0.5, 0.95])
def test_sources_get_their_share_and_repeats_are_told(mixed, share):
    fiction, dialogue = shares(mixed, next(mix(mixed, share, seed=0)))
    assert fiction.share == pytest.approx(share, abs=0.005)
    assert fiction.repeats == 1
    assert dialogue.repeats == pytest.approx(dialogue.tokens / mixed.label_counts[mixed.sources == 1].sum())
    assert f"seen {dialogue.repeats:.2f} times" in str(dialogue)


def test_no_dialogue_repeats_before_all_of_it_is_seen(mixed):
    drawn = np.concatenate(list(islice(mix(mixed, 0.97, seed=0), 9)))
    counts = np.bincount(drawn, minlength=len(mixed))[mixed.sources == 1]
    assert counts.max() - counts.min() <= 1 < counts.max()


def test_a_longer_run_begins_with_a_shorter_ones_rows(mixed):
    short, long = (PackedRows(mixed, mix(mixed, 0.5, 1), seed=1, multiple=1, limit=rows) for rows in (7, 900))
    assert [short[row] for row in range(7)] == [long[row] for row in range(7)]
    assert np.mean([long[row].length for row in range(900)]) > 0.95 * 128


@pytest.mark.parametrize(("sources", "by_book"), [(7, True), (1, True), (7, False)])
def test_validation_takes_whole_books_chapters_or_conversations(sources, by_book):
    rows = tiny.sessions(70, sources=sources)
    sessions = Dataset.from_list(rows + [row | {"id": row["id"] + "1"} for row in rows])
    kept, held = hold_out(sessions, 0.1, by_book=by_book)
    group = (lambda row: row["source"]) if by_book and sources > 1 else (lambda row: part_of(row["id"]))
    assert len(kept) + len(held) == 140
    assert 0 < len(held) <= 20
    assert not set(map(group, kept)) & set(map(group, held))
