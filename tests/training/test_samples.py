from collections import Counter
from itertools import islice

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from plato_fiction import InputError, Source
from plato_fiction.model import ChatEncoder
from plato_fiction.sessions import make_turns
from plato_fiction.training.batches.mixing import mix, shares
from plato_fiction.training.batches.packing import PackedRows, best_fit
from plato_fiction.training.batches.samples import Samples
from plato_fiction.training.batches.sources import as_sources
from plato_fiction.training.batches.targets import Targets


def encoder_for(context="bidirectional", template=tiny.CHATML):
    model, tokenizer = tiny.model(context=context, template=template)
    return ChatEncoder(tokenizer, model.config)


def samples_of(encoder, *conversations, max_length=128, **options):
    rows = [{"style": "dialogue", "turns": make_turns(turns)} for turns in conversations]
    return Samples([Source("chats", rows, **options)], encoder, max_length=max_length)


def labelled(encoder, samples):
    return sorted(encoder.tokenizer.decode([token for token in sample.labels if token != -100]) for sample in samples)


def taking_turns(turns):
    """The same texts, with nobody speaking twice running."""
    speakers = []
    for speaker, _ in turns:
        speakers.append("Z" if speakers[-1:] == [speaker] else speaker)
    return [(speaker, text) for speaker, (_, text) in zip(speakers, turns, strict=True)]


def test_the_worked_example_labels_the_reply_and_its_stop_token():
    encoder = encoder_for(template=None)
    turns = [("Ann", "hi all"), ("Bob", "hello"), ("Cy", "tea ?"), ("Bob", "yes please")]
    sample = max(samples_of(encoder, turns), key=lambda sample: len(sample.labels))
    assert encoder.tokenizer.decode(sample.input_ids).replace("<|endoftext|>", "/") == (
        "<|speaker_2|>hi all/<|speaker_0|>hello/<|speaker_1|>tea ?/<|speaker_0|>yes please/"
    )
    assert sample.labels == [-100] * 12 + sample.input_ids[12:]
    assert sample.labels[-1] == encoder.tokenizer.pad_token_id == encoder.tokenizer.eos_token_id


@pytest.mark.parametrize("context", ["causal", "bidirectional"])
def test_replies_that_are_only_beginnings_teach_no_stop(context):
    encoder, turns = encoder_for(context), [("user", "hi"), ("assistant", "yes please")]
    assert labelled(encoder, samples_of(encoder, turns, learns_stop=False)) == ["yes please"]
    assert labelled(encoder, samples_of(encoder, turns)) == ["yes please<|im_end|>"]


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

    @given(st.lists(turn, min_size=2, max_size=12).map(taking_turns))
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


def mixing(share):
    sessions = tiny.sessions(200, "narration") + tiny.sessions(20)
    return Samples(as_sources(sessions, fiction_share=share), encoder_for(), max_length=128)


@pytest.mark.parametrize("share", [0.2, 0.5, 0.95])
def test_sources_get_their_share_and_repeats_are_told(share):
    mixed = mixing(share)
    fiction, dialogue = shares(mixed, next(mix(mixed, seed=0)))
    assert fiction.share == pytest.approx(share, abs=0.005)
    assert fiction.repeats == 1
    assert dialogue.repeats == pytest.approx(dialogue.tokens / mixed.label_counts[mixed.origins == 1].sum())
    assert f"seen {dialogue.repeats:.2f} times" in str(dialogue)


def test_no_dialogue_repeats_before_all_of_it_is_seen():
    mixed = mixing(0.97)
    drawn = np.concatenate(list(islice(mix(mixed, seed=0), 9)))
    counts = np.bincount(drawn, minlength=len(mixed))[mixed.origins == 1]
    assert counts.max() - counts.min() <= 1 < counts.max()


def test_a_source_that_may_not_repeat_falls_short_of_its_weight():
    sources = [Source("many", tiny.sessions(100)), Source("few", tiny.sessions(3), repeats=False)]
    samples = Samples(sources, encoder_for(), max_length=128)
    for epoch in islice(mix(samples, seed=0), 3):
        assert [share.repeats for share in shares(samples, epoch)] == [1, 1]


def test_a_longer_run_begins_with_a_shorter_ones_rows():
    mixed = mixing(0.5)
    short, long = (PackedRows(mixed, mix(mixed, 1), seed=1, multiple=1, size=rows) for rows in (7, 900))
    assert [short[row] for row in range(7)] == [long[row] for row in range(7)]
    assert np.mean([long[row].length for row in range(900)]) > 0.95 * 128


def test_each_source_has_its_weight_and_its_own_rule():
    chats = [{"turns": make_turns([("a", "hi"), ("b", "tea " * words)])} for words in range(1, 9)] * 20
    sources = [
        Source("one", chats),
        Source("two", chats, weight=2, min_reply_words=7),
        Source("three", chats, weight=5),
    ]
    samples = Samples(sources, encoder_for(), max_length=128)
    assert [share.share for share in shares(samples, next(mix(samples, 0)))] == pytest.approx(
        [1 / 8, 2 / 8, 5 / 8], 0.02
    )
    assert Counter(sample.source for sample in samples) == {"one": 160, "two": 40, "three": 160}


def test_a_tools_result_stays_where_it_came():
    encoder = encoder_for()
    chat = [("system", "sails"), ("user", "hi"), ("assistant", "yes"), ("system", "dawn"), ("assistant", "please")]
    first, second = (encoder.tokenizer.decode(sample.input_ids) for sample in list(samples_of(encoder, chat))[::-1])
    assert "dawn" not in first
    assert second.index("sails") < second.index("yes") < second.index("dawn") < second.index("please")
    assert labelled(encoder, samples_of(encoder, chat[1:2] + chat[3:4] + [("Ann", "tea")])) == ["tea<|im_end|>"]


@pytest.mark.parametrize(("words", "max_length", "length"), [(70, 128, 128), (400, None, 704)])
def test_a_long_system_prompt_is_kept_whole(words, max_length, length):
    model, tokenizer = tiny.model(max_position_embeddings=1024)
    encoder, persona = ChatEncoder(tokenizer, model.config), "hello " * words + "dawn"
    samples = samples_of(encoder, [("system", persona), ("user", "tea"), ("assistant", "yes")], max_length=max_length)
    assert samples.max_length == length
    assert f"{persona}<|im_end|>\n<|im_start|>user\ntea" in tokenizer.decode(samples[0].input_ids)
    with pytest.raises(InputError, match="no room for a reply after the system prompt"):
        samples_of(encoder, [("system", persona), ("user", "tea"), ("assistant", "yes")], max_length=words)


@pytest.mark.parametrize("context", ["bidirectional", "causal"])
@pytest.mark.parametrize("context_turns", [0, 1])
def test_no_reply_is_learnt_without_a_turn_by_someone_else_before_it(context, context_turns):
    encoder = encoder_for(context, template=None)
    turn = st.tuples(st.sampled_from("AB"), st.integers(1, 60).map(lambda words: " ".join(["tea"] * words)))

    @given(st.lists(turn, min_size=1, max_size=8))
    def check(turns):
        for sample in samples_of(encoder, [*turns, ("C", "hi")], max_length=64, context_turns=context_turns):
            before = sample.input_ids[: next(at for at, label in enumerate(sample.labels) if label != -100)]
            assert encoder.headers[1][0] in before

    check()
