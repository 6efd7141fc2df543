"""From a stock causal LM to PlatoK, and back."""

import copy
import logging
from dataclasses import asdict, replace
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase

from ..errors import InputError
from ..sessions import Message
from ..support.internals import attention_of
from .configuration_platok import PlatoKConfig
from .encoder import ChatEncoder
from .modeling_platok import PlatoKForCausalLM
from .turn_format import TurnFormat

logger = logging.getLogger(__name__)

#: A pretrained model parks its attention on this many first tokens.
SINK = 1
#: What a base's makers chose for drawing its tokens.
_SAMPLING = {"do_sample", "temperature", "top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff"}
_SAMPLING |= {"repetition_penalty", "no_repeat_ngram_size", "max_new_tokens"}
_PROBE: list[Message] = [
    {"role": "user", "content": "Is the tide in?"},
    {"role": "assistant", "content": "Not yet."},
    {"role": "user", "content": "「それで？」"},
]


def convert(
    base: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    *,
    context: str = "bidirectional",
    causal_tokens: int = SINK,
) -> PlatoKForCausalLM:
    """Wrap a causal LM as PlatoK, or refuse if that changes its logits.

    No weights are copied: `base` becomes part of the result, and `tokenizer` gains the markers and chat template.
    """
    name = base.name_or_path or type(base).__name__
    if base.base_model is base or not isinstance(base.get_output_embeddings(), torch.nn.Linear):
        raise InputError(f"{name} is not a decoder with a linear head, so it cannot be converted.")
    if tokenizer.eos_token is None:
        raise InputError(f"The tokenizer of {name} has no end-of-text token, so replies could never stop.")
    base.eval()
    vocabulary = min(len(tokenizer), base.get_input_embeddings().num_embeddings)
    probe = torch.randint(vocabulary, (1, 12), generator=torch.Generator().manual_seed(0), device="cpu").to(base.device)
    with torch.no_grad():
        expected = base(probe, use_cache=False).logits

    config = PlatoKConfig(
        text_config=base.config,
        context=context,
        causal_tokens=causal_tokens,
        head_bias=base.get_output_embeddings().bias is not None,
        dtype=base.dtype,
        attn_implementation=attention_of(base.config),
    )
    config.base_model = (Path(name).resolve().name if Path(name).is_dir() else name) if base.name_or_path else None
    base.config.name_or_path = ""  # A nested configuration would save this local path, and so publish it.
    _install_format(config, tokenizer)
    _add_embeddings(base, vocabulary, len(tokenizer))

    with torch.device("meta"):
        model = PlatoKForCausalLM(config)
    model.model.backbone, model.lm_head = base.base_model, base.get_output_embeddings()
    for embeddings in (model.model.role_embeddings, model.model.type_embeddings):
        embeddings.weight = torch.nn.Parameter(
            torch.zeros_like(embeddings.weight, dtype=base.dtype, device=base.device)
        )
    base.config.update({name: getattr(tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")})
    model.generation_config = _generation_config(config, tokenizer, base.generation_config)
    _check_logits(model.eval(), probe, expected, vocabulary, name)
    return model


def to_plain(model: PlatoKForCausalLM) -> PreTrainedModel:
    """The backbone under its own architecture, for runtimes that know nothing of PlatoK. No weights are copied."""
    own = (model.model.role_embeddings.weight, model.model.type_embeddings.weight)
    if model.config.context != "causal" or any(weight.any() for weight in own):
        raise InputError("Only a model trained with --plain can be saved without its role and type embeddings.")
    with torch.device("meta"):
        plain = AutoModelForCausalLM.from_config(copy.deepcopy(model.config.text_config))
    setattr(plain, plain.base_model_prefix, model.model.backbone)
    plain.set_output_embeddings(model.lm_head)
    plain.generation_config = model.generation_config
    return plain


def set_persona(model: PlatoKForCausalLM, tokenizer: PreTrainedTokenizerBase, persona: str) -> None:
    """Make `persona` the system prompt of every chat that has none of its own, in training and in the template."""
    old = TurnFormat(**model.config.turn_format or {})
    new = replace(old, opening=old.before_system + old.escape(persona) + old.after_system)
    if new != old:
        model.config.turn_format, tokenizer.chat_template = asdict(new), new.chat_template(model.config.context)
        model.name_or_path = ""  # It is no longer the stored model, so an adapter must not point there.


def _install_format(config: PlatoKConfig, tokenizer: PreTrainedTokenizerBase) -> None:
    """Keep a chat model's own headers if they can be found again in its tokens. Otherwise use markers."""
    had_template = bool(tokenizer.chat_template)
    try:
        own = TurnFormat.from_chat_template(tokenizer)
    except ValueError:  # The template repeats or leaves out messages.
        own = None
    if own and _try_format(own, config, tokenizer):
        return
    if had_template:
        logger.warning("This chat template has no fixed turn headers. Marker tokens replace it and need training.")
    if not _try_format(TurnFormat.with_markers(tokenizer), config, tokenizer):
        raise InputError("This tokenizer does not keep marker tokens whole, so turns cannot be told apart.")


def _try_format(turn_format: TurnFormat, config: PlatoKConfig, tokenizer: PreTrainedTokenizerBase) -> bool:
    tokenizer.add_tokens(turn_format.markers, special_tokens=True)
    tokenizer.eos_token = turn_format.stop
    tokenizer.pad_token = tokenizer.pad_token or turn_format.stop
    tokenizer.chat_template = turn_format.chat_template(config.context)
    tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = ["input_ids", "attention_mask"]
    tokenizer.padding_side = tokenizer.init_kwargs["padding_side"] = "left"
    headers = [header.rstrip(" ") for header in turn_format.headers]
    config.header_ids = tokenizer(headers, add_special_tokens=False)["input_ids"]
    config.turn_format = asdict(turn_format)
    rendered = tokenizer.apply_chat_template(_PROBE, add_generation_prompt=True, return_dict=False)
    return ChatEncoder(tokenizer, config).encode_prompt(_PROBE, max_length=2 * len(rendered)) == rendered


@torch.no_grad()
def _add_embeddings(base: PreTrainedModel, known: int, needed: int) -> None:
    """Give new tokens the mean embedding. Random rows would take probability from every real token."""
    if needed > base.get_input_embeddings().num_embeddings:
        base.resize_token_embeddings(needed, pad_to_multiple_of=64, mean_resizing=False)
        needed = base.get_input_embeddings().num_embeddings
    for rows in (base.get_input_embeddings().weight, *base.get_output_embeddings().parameters()):
        rows[known:needed] = rows[:known].mean(0)


def _generation_config(
    config: PlatoKConfig, tokenizer: PreTrainedTokenizerBase, base: GenerationConfig
) -> GenerationConfig:
    inherited = base.eos_token_id if isinstance(base.eos_token_id, list) else [base.eos_token_id]
    stops = list(dict.fromkeys(token for token in [tokenizer.eos_token_id, *inherited] if token is not None))
    turn_format = TurnFormat(**config.turn_format or {})
    added = tokenizer.added_tokens_decoder.items()
    special = {index for index, token in added if token.special or token.content in turn_format.reserved}
    # A header inside a reply would move the boundary of the context. Rows past the tokenizer decode to nothing.
    structure = {token for header in config.header_ids or [] for token in header} & special
    structure.update(tokenizer.convert_tokens_to_ids(turn_format.markers))
    structure.update(range(len(tokenizer), config.text_config.vocab_size))
    return GenerationConfig(
        **{name: value for name, value in base.to_diff_dict().items() if name in _SAMPLING},
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=stops,
        pad_token_id=tokenizer.pad_token_id,
        suppress_tokens=sorted(structure.union(base.suppress_tokens or []) - set(stops)),
    )


@torch.no_grad()
def _check_logits(
    model: PlatoKForCausalLM, probe: torch.Tensor, expected: torch.Tensor, vocabulary: int, name: str
) -> None:
    """The backbone must give its old logits alone, and also when packed behind another sample."""
    length, plain = probe.shape[1], torch.zeros_like(probe)

    def logits(input_ids: torch.Tensor) -> torch.Tensor:
        copies = input_ids.shape[1] // length
        positions = torch.arange(length, device=probe.device).repeat(1, copies)
        zeros = plain.repeat(1, copies)
        output = model(input_ids, position_ids=positions, role_ids=zeros, token_type_ids=zeros, use_cache=False)
        return output.logits[:, -length:, :vocabulary].float()

    try:
        alone = logits(probe)
        packed = [logits(torch.cat([before, probe], dim=1)) for before in (probe, probe.flip(1))]
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} cannot be converted: its layers do not take an attention mask ({error}).") from error
    wanted = expected[..., :vocabulary].float()
    tolerance = max(1e-4, 2 * torch.finfo(model.dtype).eps) * wanted.abs().max()
    if not (gap := (alone - wanted).abs().max()) <= tolerance:
        raise InputError(
            f"{name} cannot be converted: its logits change by up to {gap:.2g}, as its head scales or caps "
            "them. GPT-2, GPT-NeoX, Llama, Mistral and Qwen models work."
        )
    if not (packed[0] - packed[1]).abs().max() <= tolerance:
        raise InputError(f"{name} cannot be converted: it has layers that carry state past the attention mask.")
