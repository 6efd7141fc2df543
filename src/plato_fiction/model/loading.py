"""One way to open any model: plain or converted, merged or an adapter, by folder or Hub name."""

from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedConfig, PreTrainedTokenizerBase
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_FOR_MASKED_LM_MAPPING_NAMES
from transformers.utils import CONFIG_NAME, find_adapter_config_file

from ..errors import InputError
from ..support.offline import reachable
from .configuration_platok import PlatoKConfig
from .conversion import convert
from .modeling_platok import PlatoKForCausalLM
from .turn_format import TurnFormat


def load_model(
    name_or_path: str | Path, *, context: str | None = None, dtype: torch.dtype | str = "auto"
) -> tuple[PlatoKForCausalLM, PreTrainedTokenizerBase]:
    """Load a model and its tokenizer as PlatoK. A plain model is converted in memory; an adapter is merged.

    Args:
        context: "bidirectional" or "causal". By default a model reads as it was trained to, so a plain one is causal.
    """
    name = str(name_or_path)
    if base := base_of_adapter(name):
        from peft import PeftModel

        model, tokenizer = load_model(base, context=context, dtype=torch.float32)
        model = PeftModel.from_pretrained(model, reachable(name)).merge_and_unload()
        model.name_or_path = ""  # These weights are stored nowhere.
        if dtype != "auto":
            for parameter in model.parameters():  # Not `model.to`, which would also round the rotary frequencies.
                parameter.data = parameter.data.to(getattr(torch, dtype) if isinstance(dtype, str) else dtype)
        return model, tokenizer

    config, place = load_config(name), reachable(name)
    tokenizer = AutoTokenizer.from_pretrained(place, trust_remote_code=False)
    # Kernels from the Hub would be fetched at the first step on a GPU, which fails offline.
    model = AutoModelForCausalLM.from_pretrained(place, dtype=dtype, trust_remote_code=False, use_kernels=False)
    model.name_or_path = model.config.name_or_path = name  # Cards and adapters refer to this.
    if not isinstance(config, PlatoKConfig):
        return convert(model, tokenizer, context=context or "causal"), tokenizer
    if context not in (None, model.config.context):
        model.config.context = PlatoKConfig(context=context).context  # which refuses an unknown one
        model.name_or_path = ""  # It is no longer the stored model, so an adapter must not point there.
        tokenizer.chat_template = TurnFormat(**model.config.turn_format).chat_template(context)
    return model, tokenizer


def load_config(name: str) -> PreTrainedConfig:
    """Read a model's configuration and refuse what cannot work, before any weights are fetched."""
    name = base_of_adapter(name) or name
    if not Path(name).is_dir() and (name.startswith((".", "/", "~")) or name.count("/") > 1):
        raise InputError(f"There is no model folder at {name}.")
    if Path(name).is_dir() and not Path(name, CONFIG_NAME).is_file():
        raise InputError(f"{name} holds no finished model: {CONFIG_NAME} is missing.")
    place = reachable(name)
    try:
        config = AutoConfig.from_pretrained(place, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load {name} as a folder or a Hub model: {str(error).splitlines()[0]}") from error
    kind = config.model_type
    decoder = kind in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and kind not in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if not isinstance(config, PlatoKConfig) and (config.is_encoder_decoder or not decoder):
        raise InputError(f"{name} is a {kind} model. A base must be a causal LM, such as GPT-2, Llama or Qwen.")
    return config


def base_of_adapter(name: str) -> str | None:
    """The model that an adapter loads on, or None if `name` is not an adapter."""
    try:
        if find_adapter_config_file(place := reachable(name)) is None:
            return None
    except (OSError, ValueError):  # load_config names the cause.
        return None
    from peft import PeftConfig

    recorded = PeftConfig.from_pretrained(place).base_model_name_or_path
    # An output folder that has been moved still holds its base, but the path recorded in the adapter is stale.
    if Path(recorded).is_absolute() and Path(recorded).name == "base" and not Path(recorded).is_dir():
        here = Path(name).resolve()
        nearby = (folder / "base" for folder in (here, *here.parents[:2]))
        return next((str(folder) for folder in nearby if folder.is_dir()), recorded)
    return recorded
