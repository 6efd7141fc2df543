"""From a stock causal LM to PlatoK, and back."""

import copy
import logging
from dataclasses import asdict, replace
from pathlib import Path

import torch
from transformers import (
    AutoModelForCausalLM,
    GenerationConfig,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from ..errors import InputError
from ..sessions import Message
from ..support.internals import attention_of
from .configuration_platok import PlatoKConfig
from .encoder import ChatEncoder
from .layout_platok import read_turns
from .learning import learn_format, steady_ends
from .modeling_platok import PlatoKForCausalLM
from .probing import can_cache, match_base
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
    """Wrap a causal LM as PlatoK, or refuse if that changes its logits. Of a multimodal one, the text model is kept.

    No weights are copied: `base` becomes part of the result, and `tokenizer` gains the markers and chat template.
    """
    name, is_stored = base.name_or_path or type(base).__name__, bool(base.name_or_path)
    if not _backbone_name(base) or not isinstance(head := base.get_output_embeddings(), torch.nn.Linear):
        raise InputError(f"{name} is not a decoder with a linear head, so it cannot be converted.")
    if tokenizer.eos_token is None:
        raise InputError(f"The tokenizer of {name} has no end-of-text token, so replies could never stop.")
    vocabulary = min(len(tokenizer), base.get_input_embeddings().num_embeddings)
    words = torch.tensor(sorted(set(range(vocabulary)) - tokenizer.added_tokens_decoder.keys()), device=base.device)
    probe = words[torch.randint(len(words), (1, 12), generator=torch.Generator().manual_seed(0), device="cpu")]
    with torch.no_grad():
        expected = base.eval()(probe, use_cache=False).logits[..., :vocabulary]
    if base.config.get_text_config() is not base.config:
        base = _stock_model(base.get_decoder().config, base.get_decoder(), head, base.generation_config)

    config = PlatoKConfig(
        text_config=base.config,
        context=context,
        causal_tokens=causal_tokens,
        head_bias=head.bias is not None,
        dtype=base.dtype,
        attn_implementation=attention_of(base.config),
    )
    config.base_model = (Path(name).resolve().name if Path(name).is_dir() else name) if is_stored else None
    base.config.name_or_path = ""  # A nested configuration would save this local path, and so publish it.
    _install_format(config, tokenizer)
    _add_embeddings(base, vocabulary, len(tokenizer))

    with torch.device("meta"):
        model = PlatoKForCausalLM(config)
    backbone = getattr(base, _backbone_name(base))
    if not base.config.to_dict().get("quantization_config") and _size(backbone) != _size(model.model.backbone):
        raise InputError(f"{name} cannot be converted: with rows for the marker tokens, it would not load again.")
    model.model.backbone, model.lm_head = backbone, base.get_output_embeddings()
    for embeddings in (model.model.role_embeddings, model.model.type_embeddings):
        embeddings.weight = torch.nn.Parameter(
            torch.zeros_like(embeddings.weight, dtype=base.dtype, device=base.device)
        )
    base.config.eos_token_id = tokenizer.eos_token_id
    for key in ("bos_token_id", "pad_token_id"):  # Some layers depend on these, so any that are set stay.
        if getattr(base.config, key, None) is None:
            setattr(base.config, key, getattr(tokenizer, key))
    model.generation_config = _generation_config(config, tokenizer, base.generation_config)
    match_base(model.eval(), probe, expected, name)
    model.generation_config.use_cache = None if can_cache(model, probe) else False
    set_context(model, tokenizer, context)
    return model


def to_plain(model: PlatoKForCausalLM) -> PreTrainedModel:
    """The backbone under its own architecture, for runtimes that know nothing of PlatoK. No weights are copied."""
    own = (model.model.role_embeddings.weight, model.model.type_embeddings.weight)
    if model.config.context != "causal" or any(weight.any() for weight in own):
        raise InputError("Only a model trained with --plain can be saved without its role and type embeddings.")
    return _stock_model(
        copy.deepcopy(model.config.text_config), model.model.backbone, model.lm_head, model.generation_config
    )


def set_context(model: PlatoKForCausalLM, tokenizer: PreTrainedTokenizerBase, context: str) -> None:
    """Have the model read its context in this way, or causally if its backbone can read it in no other."""
    config = model.config
    if PlatoKConfig(context=context).context == "bidirectional" and not config.obeys_mask:  # It refuses unknown ones.
        logger.warning(
            f"A {config.text_config.model_type} model cannot take the prefix mask, so its context is causal."
        )
        context = "causal"
    config.context, tokenizer.chat_template = context, TurnFormat(**config.turn_format or {}).chat_template(context)


def set_persona(model: PlatoKForCausalLM, tokenizer: PreTrainedTokenizerBase, persona: str) -> None:
    """Make `persona` the system prompt of every chat that has none of its own, in training and in the template."""
    old = TurnFormat(**model.config.turn_format or {})
    new = replace(old, opening=old.before_system + old.escape(persona) + old.after_system)
    if new != old:
        model.config.turn_format, tokenizer.chat_template = asdict(new), new.chat_template(model.config.context)
        model.name_or_path = ""  # It is no longer the stored model, so an adapter must not point there.


def _stock_model(
    config: PreTrainedConfig, backbone: PreTrainedModel, head: torch.nn.Module, settings: GenerationConfig
) -> PreTrainedModel:
    config.tie_word_embeddings = head.weight is backbone.get_input_embeddings().weight
    with torch.device("meta"):
        stock = AutoModelForCausalLM.from_config(config)
    setattr(stock, _backbone_name(stock), backbone)
    stock.set_output_embeddings(head)
    stock.generation_config = settings
    return stock


def _backbone_name(stock: PreTrainedModel) -> str:
    """`base_model_prefix` will not do: some text models keep that of the multimodal model around them."""
    return next((name for name, child in stock.named_children() if isinstance(child, PreTrainedModel)), "")


def _size(backbone: PreTrainedModel) -> int:
    return sum(tensor.numel() for tensor in backbone.state_dict().values())


def _install_format(config: PlatoKConfig, tokenizer: PreTrainedTokenizerBase) -> None:
    """Keep a chat model's own headers if they can be found again in its tokens. Otherwise use markers."""
    markers = TurnFormat.with_markers(tokenizer)
    if tokenizer.chat_template:
        if (own := learn_format(tokenizer)) and _try_format(own, config, tokenizer):
            return
        logger.warning("This chat template has no fixed turn headers. Marker tokens replace it and need training.")
    if not _try_format(markers, config, tokenizer):
        raise InputError("This tokenizer does not keep marker tokens whole, so turns cannot be told apart.")


def _try_format(turn_format: TurnFormat, config: PlatoKConfig, tokenizer: PreTrainedTokenizerBase) -> bool:
    """Install it, and say whether the template and the encoder then give the same text and the right roles."""
    tokenizer.add_tokens(turn_format.markers, special_tokens=True)
    tokenizer.eos_token = turn_format.stop
    tokenizer.pad_token = tokenizer.pad_token or turn_format.stop
    tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = ["input_ids", "attention_mask"]
    tokenizer.padding_side = tokenizer.init_kwargs["padding_side"] = "left"
    config.turn_format = asdict(turn_format)
    config.header_ids = steady_ends(tokenizer, turn_format, ChatEncoder(tokenizer, config).headers)
    if not all(config.header_ids):
        return False
    # The end of a header opens a turn by itself, so users must not type that either.
    ends = [end.strip() for end in tokenizer.decode(config.header_ids[:2], clean_up_tokenization_spaces=False)]
    unreserved = [end for end in ends if len(end) > 1 and turn_format.escape(end) == end]
    turn_format = replace(turn_format, reserved=turn_format.reserved + unreserved)
    config.turn_format, tokenizer.chat_template = asdict(turn_format), turn_format.chat_template(config.context)

    rendered = tokenizer.apply_chat_template(_PROBE, add_generation_prompt=True, return_dict=False)
    prompts = rendered, ChatEncoder(tokenizer, config).encode_prompt(_PROBE, max_length=2 * len(rendered))
    texts = {"".join(tokenizer.decode(ids, clean_up_tokenization_spaces=False).split()) for ids in prompts}
    roles = (read_turns(config, ids, torch.zeros_like(ids))[0] for ids in (torch.tensor([each]) for each in prompts))
    return len(texts) == 1 and all(each.unique_consecutive()[-4:].tolist() == [1, 0, 1, 0] for each in roles)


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
    headers = "".join([*turn_format.headers, turn_format.reply_prefix])
    structure = special.intersection(tokenizer(headers, add_special_tokens=False)["input_ids"]) - {
        tokenizer.unk_token_id
    }
    structure.update(tokenizer.convert_tokens_to_ids(turn_format.markers))
    structure.update(range(len(tokenizer), config.text_config.vocab_size))
    return GenerationConfig(
        **{name: value for name, value in base.to_diff_dict().items() if name in _SAMPLING},
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=stops,
        pad_token_id=tokenizer.pad_token_id,
        suppress_tokens=sorted(structure.union(base.suppress_tokens or []) - set(stops)),
    )
