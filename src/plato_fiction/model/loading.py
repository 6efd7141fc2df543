"""One way to open any model: plain or converted, merged or an adapter, by folder or Hub name."""

from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedTokenizerBase,
)
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
    MODEL_FOR_MASKED_LM_MAPPING_NAMES,
)
from transformers.utils import CONFIG_NAME, SAFE_WEIGHTS_NAME

from ..errors import InputError
from ..support.hub_errors import cause_of, hub_answer, refusal
from ..support.offline import cached_if_offline
from .adapters import base_of_adapter
from .configuration_platok import FORMAT_VERSION, PlatoKConfig
from .conversion import SINK, convert, set_context
from .modeling_platok import PlatoKForCausalLM


def load_model(
    name_or_path: str | Path,
    *,
    context: str | None = None,
    dtype: torch.dtype | str = "auto",
    revision: str | None = None,
) -> tuple[PlatoKForCausalLM, PreTrainedTokenizerBase]:
    """Load a model and its tokenizer as PlatoK. A plain model is converted in memory; an adapter is merged.

    Args:
        context: "bidirectional" or "causal". By default a model reads as it was trained to, so a plain one is causal.
        revision: A branch or commit on the Hub.
    """
    name = str(name_or_path)
    if base := base_of_adapter(name, revision):
        from peft import PeftModel

        model, tokenizer = load_model(base.name, context=context, dtype=torch.float32, revision=base.revision)
        model = PeftModel.from_pretrained(
            model, cached_if_offline(name, revision), revision=revision
        ).merge_and_unload()
        model.name_or_path = ""  # These weights are stored nowhere.
        if dtype != "auto":
            for parameter in model.parameters():  # Not `model.to`, which would also round the rotary frequencies.
                parameter.data = parameter.data.to(getattr(torch, dtype) if isinstance(dtype, str) else dtype)
        return model, tokenizer

    config, place = load_config(name, revision), cached_if_offline(name, revision)
    options = {"revision": revision, "trust_remote_code": False}
    try:
        tokenizer = AutoTokenizer.from_pretrained(place, **options)
        # Kernels from the Hub would be fetched at the first step on a GPU, which fails offline.
        model = _auto_class(config).from_pretrained(place, dtype=dtype, use_kernels=False, **options)
    except OSError as error:
        # transformers takes weights that the Hub refuses for weights that are not there.
        if (answer := hub_answer(error) or refusal(place, SAFE_WEIGHTS_NAME, revision)) is None:
            raise
        raise InputError(f"Cannot load {name}. {cause_of(answer, name)}") from error
    model.name_or_path = model.config.name_or_path = name  # Cards and adapters refer to this.
    if not isinstance(config, PlatoKConfig):
        return convert(model, tokenizer, context=context or "causal"), tokenizer
    if context not in (None, model.config.context):
        set_context(model, tokenizer, context)
        model.config.causal_tokens, model.config.format_version = SINK, FORMAT_VERSION
        model.name_or_path = ""  # It is no longer the stored model, so an adapter must not point there.
    return model, tokenizer


def load_config(name: str, revision: str | None = None) -> PreTrainedConfig:
    """Read a model's configuration and refuse what cannot work, before any weights are fetched."""
    name, revision = base_of_adapter(name, revision) or (name, revision)
    if not Path(name).is_dir() and (name.startswith((".", "/", "~")) or name.count("/") > 1):
        raise InputError(f"There is no model folder at {name}.")
    if Path(name).is_dir() and not Path(name, CONFIG_NAME).is_file():
        raise InputError(f"{name} holds no finished model: {CONFIG_NAME} is missing.")
    place = cached_if_offline(name, revision)
    try:
        config = AutoConfig.from_pretrained(place, revision=revision, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load {name}. {cause_of(error, name)}") from error
    if not _auto_class(config):
        raise InputError(f"{name} is a {config.model_type} model. A base must be a causal LM, such as Llama or Qwen.")
    return config


def _auto_class(config: PreTrainedConfig) -> Any:
    """What loads this model, or None if it neither is nor holds a causal LM."""
    kind, text = config.model_type, config.get_text_config().model_type
    if isinstance(config, PlatoKConfig):
        return AutoModelForCausalLM
    if config.is_encoder_decoder or kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        return None
    if kind in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return AutoModelForCausalLM
    holds_one = kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES and text in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    return AutoModelForImageTextToText if holds_one else None
