import re

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig, get_peft_model

from plato_fiction import Chatbot, InputError
from plato_fiction.inference import batching, chatbot, view
from plato_fiction.inference.prompts import make_prompt
from plato_fiction.inference.sampling import Draft, Sampling

CHATS = ["hi", "the ship sails at dawn " * 12, "tea ?", "海が見える。", "hi"]


@pytest.fixture(scope="module")
def bot():
    bot = Chatbot(*tiny.model())
    bot.model.generation_config.eos_token_id = []  # A random model often stops at once.
    return bot


def texts(ranked):
    return [[candidate.text for candidate in candidates] for candidates in ranked]


def test_reply_is_the_first_of_the_ranked_candidates(bot):
    [ranked] = bot.candidates(["hi"], candidates=20, max_new_tokens=8, seed=3)
    assert len(ranked) == 20
    assert bot.reply([{"role": "user", "content": "hi"}], max_new_tokens=8, seed=3) == ranked[0].text
    assert bot.candidates([]) == []


def test_a_seed_repeats_replies_and_leaves_torchs_own_alone(bot):
    state = torch.get_rng_state()
    first, again, other = (texts(bot.candidates(CHATS, max_new_tokens=8, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert first[0] != first[-1]  # The same conversation twice gives two samples.
    assert bot.reply("hi", 1) != bot.reply("hi", 1)
    assert torch.equal(state, torch.get_rng_state())


def test_replies_do_not_depend_on_batching(bot, monkeypatch):
    together = texts(bot.candidates(CHATS, candidates=3, max_new_tokens=8))
    monkeypatch.setattr(batching, "CPU_BYTES", 1)
    assert texts(bot.candidates(CHATS, candidates=3, max_new_tokens=8)) == together


def test_a_model_too_large_to_pack_gives_the_same_replies(bot, monkeypatch):
    packed = texts(bot.candidates(CHATS, candidates=4, max_new_tokens=8))
    monkeypatch.setattr("plato_fiction.inference.view.MAX_PACKED_BYTES", 0)
    assert texts(bot.candidates(CHATS, candidates=4, max_new_tokens=8)) == packed


def test_batches_hold_each_prompt_once_within_the_budget(bot, monkeypatch):
    monkeypatch.setattr(batching, "CPU_BYTES", 2**20)
    lengths = [5 + index * 37 % 150 for index in range(200)]
    sampling = Sampling(candidates=2, max_new_tokens=16, top_k=10, temperature=1.0)
    batches = list(batching.batches(bot.model, [[index] * size for index, size in enumerate(lengths)], sampling, 256))
    assert sorted(index for batch in batches for index in batch) == list(range(200))
    assert 5 < len(batches) < 100
    assert all(len(batch) * batching.bytes_needed(bot.model, lengths[batch[0]], 0, 16, 2) <= 2**20 for batch in batches)


def test_names_and_system_prompts_reach_the_model(bot):
    def reply(*names, system=None, first=()):
        chat = [*first, *({"role": "user", "name": name, "content": "hi"} for name in names)]
        return bot.candidates([chat], max_new_tokens=4, system=system)[0][0].score

    assert reply("Ann", "Ann") == reply("Bob", "Bob") != reply("Ann", "Bob")
    assert reply("Ann", system="tea") == reply("Ann", first=[{"role": "system", "content": "tea"}]) != reply("Ann")


@pytest.mark.parametrize("max_new_tokens", [16, 1000])
def test_a_long_history_loses_its_oldest_turns_and_never_passes_the_last_position(max_new_tokens):
    bot = Chatbot(*tiny.model("gpt2"))
    bot.model.generation_config.eos_token_id = []
    recent = [{"role": ("assistant", "user")[turn % 2], "content": "the ship sails"} for turn in range(100)]
    replies = [
        bot.reply(
            [{"role": "user", "content": oldest}, *recent, {"role": "user", "content": newest}],
            1,
            max_new_tokens,
            seed=0,
        )
        for oldest, newest in [("hi", "tea"), ("hello all", "tea"), ("hi", "dawn")]
    ]
    assert replies[0] == replies[1] != replies[2]


MESSAGES = st.builds(
    lambda role, text, times: {"role": role, "content": text * times},
    st.sampled_from(["user", "assistant"]),
    st.sampled_from(["", "hi ", "the ship sails at dawn ", "海が見える。", " assistant", " " * 9 + "tea"]),
    st.sampled_from([1, 3, 40, 3000]),
)


@given(chat=st.lists(MESSAGES, max_size=12), system=st.sampled_from([[], [{"role": "system", "content": "tea"}]]))
def test_leaving_old_text_untokenised_changes_no_prompt(bot, chat, system):
    whole = bot.encoder.encode_prompt(system + chat, max_length=256 - 16)
    assert make_prompt(bot.encoder, system + chat, None, 16).tokens == whole


@pytest.mark.parametrize(
    "history",
    [["the ship sails " * 10**5], ["海が見える。" * 10**5], ["hi"] * 10**4, [""] * 10**5],
    ids=["long", "japanese", "many", "empty"],
)
def test_history_that_cannot_fit_is_not_tokenised(bot, history, monkeypatch):
    read, tokenize = [], type(bot.tokenizer).__call__

    def counting(self, texts, **options):
        read.append(len(texts))
        read.extend(map(len, texts))
        return tokenize(self, texts, **options)

    monkeypatch.setattr(type(bot.tokenizer), "__call__", counting)
    bot.reply([{"role": "user", "content": text} for text in history], 2, 2)
    with pytest.raises(InputError, match="system prompt is too long"):
        bot.reply("hi", system="tea " * 10**5)
    assert sum(read) < 100_000


def test_a_long_system_prompt_takes_room_from_the_reply(bot, monkeypatch):
    limits = []
    monkeypatch.setattr(bot.encoder, "encode_prompt", lambda _, max_length: limits.append(max_length) or [])
    for system in (None, "海" * 155):
        make_prompt(bot.encoder, "hi", system, 1000)
    assert limits == [128, 206]


@pytest.mark.parametrize("seed", range(6))
def test_a_stream_of_several_goes_on_with_the_one_that_begins_best(bot, seed):
    [[opening, *_]] = bot.candidates(["hi"], candidates=6, max_new_tokens=12, seed=seed)
    [whole] = bot.candidates(["hi"], candidates=6, max_new_tokens=30, seed=seed)
    written = list(bot.write("hi", candidates=6, max_new_tokens=30, seed=seed))
    assert [raw.new_tokens for raw in written] == list(range(12, 31))
    assert written[0].text.startswith(opening.text)
    assert any(written[-1].text.startswith(candidate.text) for candidate in whole)


@pytest.mark.parametrize("seed", range(5))
def test_the_stream_adds_up_to_the_reply(bot, seed):
    pieces = list(bot.stream("hi", max_new_tokens=20, seed=seed))
    assert not any(piece.endswith("\ufffd") for piece in pieces)
    assert "".join(pieces) == bot.reply("hi", 1, 20, seed=seed) != ""


@pytest.mark.parametrize(
    ("first", "second", "third"),
    [
        ("We sail at dawn.", " Mr. Lee says so!", " Then we"),
        ("夜明けに出る。", "「行くぞ！」と彼は言った。", "それから"),
    ],
)
def test_only_a_reply_that_hits_the_limit_loses_its_last_words(bot, monkeypatch, first, second, third):
    def recite(decoder, quantiles, *_):
        for step in range(1, min(len(tokens) + 1, quantiles.shape[-1]) + 1):
            yield [[Draft(tokens[:step], finished=step > len(tokens))]]

    tokens = bot.tokenizer.encode(first + second + third)
    monkeypatch.setattr(chatbot, "draw", recite)
    for limit, text in [(len(tokens), first + second), (len(tokens) + 1, first + second + third)]:
        [[candidate]] = bot.candidates(["hi"], max_new_tokens=limit)
        assert (candidate.text, candidate.finished) == (text, limit > len(tokens))
        pieces = list(bot.stream("hi", max_new_tokens=limit))
        assert "".join(pieces) == text and len(pieces[0]) < len(first)
    assert third.strip() not in list(bot.stream("hi", max_new_tokens=len(tokens) + 64))  # With room, nothing waits.


def test_replies_follow_a_model_that_goes_on_training():
    model, tokenizer = tiny.model()
    bot = Chatbot(model.train(), tokenizer)
    before = bot.reply("hi", 1, 8, seed=0)
    ids = torch.tensor([[20, 30, 40]])
    model(ids, labels=ids).loss.backward()
    torch.optim.AdamW(model.parameters(), lr=0.1, fused=True).step()
    assert before != bot.reply("hi", 1, 8, seed=0) == Chatbot(model, tokenizer).reply("hi", 1, 8, seed=0)
    assert model.training and model.config.text_config._attn_implementation == "sdpa"


@pytest.mark.parametrize("backbone", ["llama", "gpt2"])
def test_a_write_to_one_number_of_any_weight_shows(backbone):
    model, tokenizer = tiny.model(backbone)
    bot, generator = Chatbot(model, tokenizer), torch.Generator().manual_seed(0)
    first = bot.candidates(["hi"], max_new_tokens=2)
    for name, weight in model.named_parameters():
        weight.data.view(-1)[torch.randint(weight.numel(), (), generator=generator)] += 1
        fresh = Chatbot(model, tokenizer).candidates(["hi"], max_new_tokens=2)
        assert bot.candidates(["hi"], max_new_tokens=2) == fresh, name
    assert fresh != first


def test_only_weights_that_changed_are_packed_again(monkeypatch):
    packed = []
    monkeypatch.setattr(view, "_onednn_pays", lambda _: True)
    monkeypatch.setattr(view, "pack_linear", lambda weight: packed.append(weight) or (lambda x, bias: x @ weight.T))
    bot = Chatbot(*tiny.model())
    bot.reply("hi", 1, 1)
    packed.clear()
    bot.model.lm_head.weight.data[3, 3] += 1
    bot.reply("hi", 1, 1)
    assert [weight.shape for weight in packed] == [bot.model.lm_head.weight.shape]


def test_an_unmerged_adapter_replies_as_the_merged_model_does():
    model, tokenizer = tiny.model()
    before = Chatbot(model, tokenizer).candidates(["hi"], max_new_tokens=8)[0][0]
    adapted = get_peft_model(model, LoraConfig(target_modules="all-linear", init_lora_weights=False))
    apart = Chatbot(adapted, tokenizer).candidates(["hi"], max_new_tokens=8)[0][0]
    merged = Chatbot(adapted.merge_and_unload(), tokenizer).candidates(["hi"], max_new_tokens=8)[0][0]
    assert before.score != apart.score == pytest.approx(merged.score, abs=1e-4)


def test_the_manuals_example_runs(tiny_checkpoint, pytestconfig, capsys):
    manual = (pytestconfig.rootpath / "docs" / "chat.md").read_text(encoding="utf-8")
    example = re.findall("```python(.*?)```", manual, re.DOTALL)[0]
    exec(example.replace('"out"', repr(str(tiny_checkpoint))), scope := {})
    assert len(scope["ranked"]) == 4 and capsys.readouterr().out


def test_plain_and_converted_folders_open(tiny_base, tiny_checkpoint):
    for folder in (tiny_base, tiny_checkpoint):
        assert Chatbot.from_pretrained(folder).reply("hi", 2, 8, seed=0)


@pytest.mark.parametrize(
    ("messages", "options", "cause"),
    [
        ("hi", {"candidates": 0}, "candidates must be"),
        ("hi", {"candidates": 10**6}, "at most"),
        ("hi", {"max_new_tokens": 10**9}, "at most"),
        ("hi", {"max_new_tokens": 1.5}, "max_new_tokens must be"),
        ("hi", {"temperature": -1}, "temperature"),
        ("hi", {"top_p": 1.5}, "top_p"),
        (None, {}, "list of messages"),
        ({"role": "user", "content": "hi"}, {}, "list of messages"),
        (["hi"], {}, "A message looks like"),
        ([{"role": "Ann", "content": "hi"}], {}, 'under "name"'),
        ("\udcff", {}, "UTF-8"),
    ],
)
def test_bad_input_is_named(bot, messages, options, cause):
    with pytest.raises(InputError, match=cause):
        bot.reply(messages, **options)


def test_one_text_is_not_taken_for_many_conversations(bot):
    with pytest.raises(InputError, match="list of conversations"):
        bot.candidates("hi")
