"""Teaching the bare backbone to answer as it does with role embeddings and the prefix mask.

The lessons are chats that the model has with itself, so no books or sessions are needed.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import NamedTuple

import torch
from peft import LoraConfig, get_peft_model
from torch.nn import functional as F
from transformers import PreTrainedModel, PreTrainedTokenizerBase, get_linear_schedule_with_warmup

from ...model import ChatEncoder, PlatoKForCausalLM
from ...sessions import Message
from ...support.hardware import best_device

#: A divergence below this, in nats a token, is about 1% of a reply's loss and is not worth minutes of training.
NEGLIGIBLE = 0.02
#: Every so many openers, one is kept for measuring.
MEASURED_EVERY = 5
TURNS, REPLY_TOKENS, CHATS_AT_ONCE = 3, 40, 32
#: The teacher's likeliest tokens are compared one by one, and the rest as a whole.
TOP = 32
RANK, LEARNING_RATE, REPLIES_A_STEP = 16, 3e-4, 2


@dataclass(frozen=True)
class Gap:
    """How far an export is from its checkpoint, on replies that it was not trained on.

    Attributes:
        divergence: Their KL divergence, in nats a token.
        agreement: The share of places at which both find the same token likeliest.
        undistilled: The gap as it was before, if the export was distilled.
    """

    divergence: float
    agreement: float
    undistilled: Gap | None = None

    def __str__(self) -> str:
        text = f"{self.agreement:.1%} of the likeliest tokens agree (divergence {self.divergence:.3f})"
        return f"{text}; before distillation, {self.undistilled}" if self.undistilled else text


class _Lesson(NamedTuple):
    #: A prompt, and its reply but for the last token.
    ids: torch.Tensor
    #: (reply, TOP) the teacher's likeliest tokens at each place in the reply, and their probabilities.
    tokens: torch.Tensor
    probabilities: torch.Tensor


def close_gap(
    model: PlatoKForCausalLM,
    stock: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    languages: Sequence[str],
    *,
    train: bool,
    progress: Callable[[str], object],
) -> Gap:
    """Measure how far `stock` is from `model` and, if it matters, train the weights that they share to close that."""
    progress("Other runtimes have no role embeddings or prefix mask. Measuring what that changes.")
    for parameter in model.parameters():  # bfloat16 would round the corrections away.
        parameter.data = parameter.data.float()
    model.to(best_device())
    openers = _openers(languages)
    measured = openers[::MEASURED_EVERY]
    with torch.random.fork_rng(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft corrects it for GPT-2 by itself.
        torch.manual_seed(0)
        test = _self_chat(model, tokenizer, measured)
        before = _measure(stock, test)
        if not train or before.divergence < NEGLIGIBLE:
            return before
        progress(f"Distilling, as only {before}.")
        lessons = _self_chat(model, tokenizer, [opener for opener in openers if opener not in measured])
        student = get_peft_model(stock, LoraConfig(r=RANK, lora_alpha=RANK, target_modules="all-linear"))
        _train(student, lessons)
    if (after := _measure(student, test)).divergence < before.divergence:
        student.merge_and_unload()
        return replace(after, undistilled=before)
    student.unload()
    return before


def _openers(languages: Sequence[str]) -> list[str]:
    """First messages in the run's languages. With several, they take turns, so the number is always the same."""
    known = {file.name.removesuffix(".txt"): file for file in (files(__package__) / "openers").iterdir()}
    chosen = sorted(known.keys() & set(languages) or known)
    lists = [known[code].read_text(encoding="utf-8").splitlines() for code in chosen]
    return [versions[number % len(versions)] for number, versions in enumerate(zip(*lists, strict=True))]


def _self_chat(model: PlatoKForCausalLM, tokenizer: PreTrainedTokenizerBase, openers: list[str]) -> list[_Lesson]:
    """The model answers each opener, and then each of its own answers as if a user had written it."""
    encoder, lessons = ChatEncoder(tokenizer, model.config), []
    reply_tokens = min(REPLY_TOKENS, encoder.max_length // 4)
    stops = torch.tensor(model.generation_config.eos_token_id, device=model.device)
    for start in range(0, len(openers), CHATS_AT_ONCE):
        chats = [[opener] for opener in openers[start : start + CHATS_AT_ONCE]]
        for _ in range(TURNS):
            prompts = [
                encoder.encode_prompt(_turns(chat), max_length=encoder.max_length - reply_tokens) for chat in chats
            ]
            batch = tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt").to(model.device)
            settings = {"do_sample": True, "top_k": 10, "top_p": 1.0, "temperature": 1.0}
            drawn = model.generate(
                **batch, **settings, max_new_tokens=reply_tokens, return_dict_in_generate=True, output_logits=True
            )
            tops = [logits.softmax(-1).topk(TOP) for logits in drawn.logits]
            probabilities, tokens = (torch.stack(each, 1) for each in zip(*tops, strict=True))
            for row, reply in enumerate(drawn.sequences[:, batch["input_ids"].shape[1] :]):
                length = min(len(reply), int((~torch.isin(reply, stops)).cumprod(0).sum()) + 1)
                ids = torch.cat([reply.new_tensor(prompts[row]), reply[: length - 1]])
                lessons.append(_Lesson(ids, tokens[row, :length], probabilities[row, :length]))
                chats[row].append(tokenizer.decode(reply[:length], skip_special_tokens=True))
    return lessons


def _turns(texts: list[str]) -> list[Message]:
    return [
        {"role": "user" if (len(texts) - place) % 2 else "assistant", "content": text}
        for place, text in enumerate(texts)
    ]


def _compare(student: PreTrainedModel, lesson: _Lesson) -> tuple[torch.Tensor, torch.Tensor]:
    """The divergence at each place in the reply, and whether the likeliest token is the teacher's."""
    length = len(lesson.tokens)
    logits = student(input_ids=lesson.ids[None], logits_to_keep=length, use_cache=False).logits[0, -length:]
    ours, theirs = (
        torch.cat([top, 1 - top.sum(-1, keepdim=True)], -1).clamp(min=1e-9)
        for top in (logits.softmax(-1).gather(-1, lesson.tokens), lesson.probabilities)
    )
    return F.kl_div(ours.log(), theirs, reduction="none").sum(-1), logits.argmax(-1) == lesson.tokens[:, 0]


@torch.no_grad()
def _measure(student: PreTrainedModel, lessons: list[_Lesson]) -> Gap:
    divergences, agreements = zip(*(_compare(student, lesson) for lesson in lessons), strict=True)
    return Gap(torch.cat(divergences).mean().item(), torch.cat(agreements).float().mean().item())


def _train(student: PreTrainedModel, lessons: list[_Lesson]) -> None:
    weights = [weight for weight in student.parameters() if weight.requires_grad]
    steps = torch.randperm(len(lessons)).split(REPLIES_A_STEP)
    optimizer = torch.optim.AdamW(weights, lr=LEARNING_RATE, weight_decay=0)
    schedule = get_linear_schedule_with_warmup(optimizer, len(steps) // 10, len(steps))
    for step in steps:
        with torch.enable_grad():
            for number in step.tolist():
                (_compare(student, lessons[number])[0].sum() / (len(step) * REPLY_TOKENS)).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
