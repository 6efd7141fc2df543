"""LoRA adapters that also train what PlatoK adds to its backbone."""

import copy
import warnings
from pathlib import Path

import torch
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model
from peft.tuners.lora import Linear
from torch import nn
from transformers import PreTrainedTokenizerBase, TrainingArguments

from ..errors import InputError, check_extra
from ..model import ChatEncoder, PlatoKForCausalLM, load_model
from ..model.adapters import base_of_adapter, path_to_base, revision_of, store_base
from ..support.hardware import trim_heap
from ..support.int8 import FrozenInt8Linear

TURN_EMBEDDINGS = ["role_embeddings", "type_embeddings"]
#: Above this many parameters, a base of 16 bits is merged in 16 bits.
HALVED_FROM = 1e9


def add_adapter(
    model: PlatoKForCausalLM, encoder: ChatEncoder, config: PeftConfig, args: TrainingArguments
) -> PeftModel:
    """Wrap `model`, completing a copy of `config` with the role, type and marker-token embeddings."""
    if not isinstance(config, LoraConfig):
        raise InputError(f"peft_config must be a LoraConfig, not a {type(config).__name__}.")
    config = copy.deepcopy(config)
    config.task_type = "CAUSAL_LM"
    config.target_modules = config.target_modules or "all-linear"
    tied = model.config.tie_word_embeddings
    if tied and not isinstance(config.target_modules, str) and "lm_head" in config.target_modules:
        raise InputError("LoRA on a head that is tied to the embeddings cannot be merged. Leave lm_head out.")

    saved = list(config.modules_to_save or [])
    token_layer = next(name for name, module in model.named_modules() if module is model.get_input_embeddings())
    if any(layer.endswith(name) for name in saved for layer in (token_layer, "lm_head")):
        config.ensure_weight_tying = tied
    elif config.trainable_token_indices is None:
        config.trainable_token_indices = encoder.tokenizer.convert_tokens_to_ids(encoder.format.markers)
    if model.model.role_embeddings.weight.requires_grad:  # They are frozen in a model that will be saved as plain.
        config.modules_to_save = saved + [name for name in TURN_EMBEDDINGS if name not in saved]
    if model.name_or_path:
        config.revision = config.revision or revision_of(model.name_or_path)
    elif args.should_save:  # An adapter loads only on a base that is stored somewhere.
        config.revision = store_base(model, encoder.tokenizer, Path(args.output_dir))
        model.name_or_path = model.config.name_or_path = path_to_base(Path(args.output_dir), config.revision)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft corrects it for GPT-2 by itself.
        return get_peft_model(model, config)


def round_base(model: PeftModel, bits: int, args: TrainingArguments) -> None:
    """Round the frozen layers under the adapter. It can then be merged only into a base that is loaded anew."""
    for layer in model.modules():
        if isinstance(layer, Linear) and type(exact := layer.base_layer) is nn.Linear:
            layer.base_layer = FrozenInt8Linear(exact) if bits == 8 else _in_four_bits(exact, args)
            trim_heap()


def _in_four_bits(exact: nn.Linear, args: TrainingArguments) -> nn.Module:
    """QLoRA's layer. Each goes to the device by itself, so the exact base never has to fit there."""
    check_extra("qlora", "bitsandbytes")
    from bitsandbytes.nn import Linear4bit, Params4bit

    dtype = torch.bfloat16 if args.bf16 else torch.float16 if args.fp16 else torch.float32
    layer = Linear4bit(exact.in_features, exact.out_features, False, dtype, quant_type="nf4", device="meta")
    layer.weight, layer.bias = Params4bit(exact.weight.data.to(dtype), quant_type="nf4", module=layer), exact.bias
    layer.support_avx512bf16_for_cpu = False  # An evaluation would repack the weights in a form that cannot train.
    return layer.to(args.device)


def load_merged(adapter: Path, base_dtype: torch.dtype) -> tuple[PlatoKForCausalLM, PreTrainedTokenizerBase]:
    """An adapter merged into its base, to be saved: in float32 or, where that would double a large base, in float16.

    bfloat16 will not do. Its steps are eight times as wide, and about as large as the changes that an adapter makes.
    """
    base = base_of_adapter(str(adapter))
    if base and base_dtype.itemsize == 2:
        model, tokenizer = load_model(base.name, dtype=base_dtype, revision=base.revision)
        if model.num_parameters() > HALVED_FROM and all(map(_fits_float16, model.parameters())):
            for weight in (each for each in model.parameters() if each.dtype == torch.bfloat16):
                weight.data = weight.data.view(torch.float16).copy_(weight.data.half())  # in the same memory
            return PeftModel.from_pretrained(model, adapter, torch_device="cpu").merge_and_unload(), tokenizer
        del model
    return load_model(adapter)


def _fits_float16(weight: torch.Tensor) -> bool:
    return bool(weight.detach().abs().max() < torch.finfo(torch.float16).max / 2)
