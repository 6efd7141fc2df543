"""Each way of decoding against the model's own uncached forward pass and stock `generate`."""

import math
from collections import Counter
from functools import partial
from unittest.mock import patch

import pytest
import tiny
import torch

from plato_fiction import Chatbot
from plato_fiction.inference import decoder
from plato_fiction.inference.decoder import Decoder, can_share_context
from plato_fiction.inference.sampling import Sampling, draw
from plato_fiction.inference.text import decode, whole_sentences
from plato_fiction.inference.view import decoding_view
from plato_fiction.model.backbones import BACKBONES

CHATS = [
    [{"role": "user", "content": "hi"}],
    [
        {"role": "user", "name": "Ann", "content": "the ship sails at dawn"},
        {"role": "assistant", "content": "yes please"},
        {"role": "user", "name": "Cy", "content": "海が見える。"},
    ],
    [{"role": "user", "content": "tea ? hello all"}],
]


@torch.inference_mode()
def decoder_of(kind, model, prompts, candidates, steps):
    """A decoder whose cache is "copied", "shared" or "fixed". The last is a GPU's, less the recording."""
    with patch.multiple(
        decoder,
        can_share_context=lambda *_: kind != "copied",
        can_replay_steps=lambda *_: kind == "fixed",
        STEPS_WORTH_RECORDING=math.inf,
    ):
        return Decoder(model, partial(decoding_view, model, {}), prompts, candidates, steps)


@torch.inference_mode()
def drafts_of(kind, model, tokenizer, chats, candidates, steps, **options):
    prompts = [Chatbot(model, tokenizer).encoder.encode_prompt(chat) for chat in chats]
    sampling = Sampling(candidates=candidates, max_new_tokens=steps, seed=0, **options)
    quantiles = sampling.quantiles(range(len(chats)), steps)
    *_, rows = draw(
        decoder_of(kind, model, prompts, candidates, steps - 1), quantiles, sampling, model.generation_config
    )
    return prompts, [draft for row in rows for draft in row]


@torch.no_grad()
def log_probabilities(model, ids):
    logits = model(torch.tensor([ids]), use_cache=False).logits[0].float()
    logits[:, model.generation_config.suppress_tokens] = -math.inf
    return logits.log_softmax(-1)


@pytest.mark.parametrize("context", ["bidirectional", "causal"])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_decoder_gives_the_models_own_probabilities_as_replies_finish(backbone, context):
    model, tokenizer = tiny.model(backbone, context=context)
    for name, weight in model.named_parameters():
        if "norm" in name or name.endswith("bias"):  # They start as ones and zeros, which would hide their loss.
            torch.nn.init.uniform_(weight, 0.5, 1.5) if name.endswith("weight") else torch.nn.init.normal_(
                weight, std=0.1
            )
    stops = model.generation_config.eos_token_id = list(range(10, 290, 8))  # Replies end at many different steps.
    runs = [drafts_of(kind, model, tokenizer, CHATS, 5, 14) for kind in ("copied", "shared", "fixed")]
    prompts, drafts = runs[0]
    assert len({len(draft.tokens) for draft in drafts}) > 2
    for index, draft in enumerate(drafts):
        prompt = prompts[index // 5]
        table = log_probabilities(model, prompt + draft.tokens)[len(prompt) - 1 :]
        written = table[range(len(draft.tokens)), draft.tokens].sum()
        endings = table[-1, stops] if draft.finished else torch.zeros(1)
        assert (written + endings - draft.log_probability).abs().min() < 1e-3
        for _, others in runs[1:]:
            assert (others[index].tokens, others[index].finished) == (draft.tokens, draft.finished)
            assert others[index].log_probability == pytest.approx(draft.log_probability, abs=1e-3)


@pytest.mark.parametrize("context", ["bidirectional", "causal"])
@pytest.mark.parametrize("backbone", [*BACKBONES, "gemma3_text"])
def test_a_repeated_prompt_and_a_common_opening_are_read_once_and_change_nothing(backbone, context):
    model, tokenizer = tiny.model(backbone, context=context)
    bot, read = Chatbot(model, tokenizer), []
    model.get_input_embeddings().register_forward_hook(lambda _, ids, __: read.append(ids[0].shape))
    chats = [*CHATS, *CHATS]
    options = {"system": "the ship sails at dawn " * 10, "max_new_tokens": 6, "temperature": 0}
    together = bot.candidates(chats, **options)
    shares_opening = context == "causal" and backbone in BACKBONES
    assert [rows for rows, length in read if length > 1] == [1] * shares_opening + [len(CHATS)]
    for chat, [candidate] in zip(chats, together, strict=True):
        [[alone]] = bot.candidates([chat], **options)
        assert (candidate.text, candidate.score) == (alone.text, pytest.approx(alone.score, abs=1e-4))


@pytest.mark.parametrize(
    ("backbone", "options", "shares"),
    [
        ("llama", {}, True),
        ("gpt2", {"template": None, "scale_attn_by_inverse_layer_idx": True}, True),
        ("mistral", {"sliding_window": 8}, False),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}, False),
        ("gemma3_text", {"sliding_window": 8}, False),
    ],
)
def test_greedy_replies_equal_stock_generate(backbone, options, shares):
    model, tokenizer = tiny.model(backbone, **options)
    bot = Chatbot(model, tokenizer)
    assert can_share_context(model, 40) == shares
    for chat, ranked in zip(CHATS, bot.candidates(CHATS, candidates=2, max_new_tokens=12, temperature=0), strict=True):
        ids = torch.tensor([bot.encoder.encode_prompt(chat)])
        stock = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=12, do_sample=False)
        text = decode(tokenizer, stock[0, ids.shape[1] :].tolist())
        assert list(bot.write(chat, max_new_tokens=12, temperature=0))[-1].text == text
        assert {candidate.text for candidate in ranked} in ({text}, {whole_sentences(text)})


@pytest.mark.parametrize("options", [{"temperature": 1.0}, {"temperature": 0.5}, {"temperature": 0.8, "top_p": 0.6}])
def test_draws_follow_the_same_distribution_as_stock_generate(options):
    model, tokenizer = tiny.model()
    model.generation_config.eos_token_id = [0]
    count, top_k = 256 * 16, 4
    [prompt, *_], drafts = drafts_of("shared", model, tokenizer, CHATS[:1] * 16, 256, 2, top_k=top_k, **options)
    torch.manual_seed(0)
    sampling = {"do_sample": True, "top_k": top_k, "num_return_sequences": count} | options
    ids = torch.tensor([prompt])
    stock = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=2, **sampling)[:, -2:]
    ours, theirs = Counter(tuple(draft.tokens) for draft in drafts), Counter(map(tuple, stock.tolist()))
    assert ours.keys() == theirs.keys() and (len(ours) == top_k**2) == ("top_p" not in options)
    # A two-sample chi-squared statistic with 15 degrees of freedom passes 37.7 once in a thousand times.
    assert sum((ours[pair] - theirs[pair]) ** 2 / (ours[pair] + theirs[pair]) for pair in ours) < 37.7


@pytest.mark.parametrize(("frequency", "presence"), [(0.3, 0.0), (-2.0, 0.0), (0.1, -1.5)])
def test_penalties_shift_the_choice_and_not_the_score(frequency, presence):
    model, tokenizer = tiny.model()
    model.generation_config.eos_token_id = []
    penalties = {"frequency_penalty": frequency, "presence_penalty": presence}
    [prompt], [draft] = drafts_of("shared", model, tokenizer, CHATS[:1], 1, 40, temperature=0, **penalties)
    table = log_probabilities(model, prompt + draft.tokens)[len(prompt) - 1 : -1]
    assert draft.tokens != table.argmax(-1).tolist()
    assert draft.log_probability == pytest.approx(table[range(40), draft.tokens].sum().item(), abs=1e-3)
    for step, row in enumerate(table):
        for token, count in Counter(draft.tokens[:step]).items():
            row[token] -= frequency * count + presence
    assert draft.tokens == table.argmax(-1).tolist()


def test_suppressed_tokens_are_never_drawn():
    model, tokenizer = tiny.model()
    _, drafts = drafts_of("shared", model, tokenizer, CHATS, 40, 30, top_k=10_000, temperature=50.0)
    drawn = {token for draft in drafts for token in draft.tokens}
    assert len(drawn) > 250 and not drawn & set(model.generation_config.suppress_tokens)


@pytest.mark.parametrize("kind", ["shared", "fixed"])
def test_bfloat16_stays_close_to_the_model(kind):
    model, tokenizer = tiny.model()
    model.generation_config.eos_token_id = []
    [prompt], drafts = drafts_of(kind, model.to(torch.bfloat16), tokenizer, CHATS[:1], 3, 8)
    for draft in drafts:
        table = log_probabilities(model, prompt + draft.tokens)[len(prompt) - 1 :]
        assert draft.log_probability == pytest.approx(table[range(8), draft.tokens].sum().item(), rel=0.02)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_the_fixed_step_can_be_recorded(backbone):
    """A CUDA graph replays the same operations on the same shapes, and cannot read values back."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            shown = torch.utils._pytree.tree_map_only(torch.Tensor, lambda tensor: tuple(tensor.shape), args)
            steps[-1].append((operation.__name__, repr(shown)))
            return operation(*args, **kwargs or {})

    model, _ = tiny.model(backbone)
    steps = []
    fixed = decoder_of("fixed", model, [[5, 6, 7], [8, 9]], 3, 8)
    with torch.inference_mode():
        for token in (20, 30):
            steps.append([])
            tokens = torch.full((2, 3), token)
            with Recording():
                fixed.step(tokens)
    assert steps[0] == steps[1]
    names = {name.partition(".")[0] for name, _ in steps[0]}
    assert "baddbmm" in names and not names & {"_local_scalar_dense", "nonzero", "lift_fresh", "equal"}
