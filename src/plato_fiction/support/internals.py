"""Every use of another library's private names. tests/support/test_internals.py has a canary for each.

Each function imports what it needs, so that this module loads no heavy library.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from typing import Any

# transformers


def attention_of(config: Any) -> str | None:
    """The attention back end in use. There is a public way to set it, and none to ask."""
    return config._attn_implementation


def use_one_gpu(args: Any) -> None:
    """Stop Trainer from wrapping the model in DataParallel."""
    args._n_gpu = min(args.n_gpu, 1)


def save_without_pushing(trainer: Any) -> None:
    trainer.save_model(_internal_call=True)


# accelerate


def keep_embeddings_in_root(accelerator: Any, model: Any) -> None:
    """Have FSDP2 gather the embeddings and the head with the model, and not when each is called.

    The fast path reads their weights without calling them. And under peft's wrappers accelerate does not see that they
    are tied, and shards one weight twice. It has no option for this, but it leaves alone the ones it cannot find.
    """
    prepare = accelerator.prepare

    @wraps(prepare)
    def prepare_without_them(*args: Any, **kwargs: Any) -> Any:
        model.get_input_embeddings = model.get_output_embeddings = lambda: None
        try:
            return prepare(*args, **kwargs)
        finally:
            del model.get_input_embeddings, model.get_output_embeddings

    accelerator.prepare = prepare_without_them


# peft


def trainable_rows(layer: Any) -> tuple[Any, Any, Any]:
    """An embedding or head without peft's wrapper, then the rows that stand in for its own and their ids, or None."""
    import torch
    from peft.utils.other import TrainableTokensWrapper

    if not isinstance(layer, TrainableTokensWrapper):
        return layer, None, None
    [adapter], tokens = layer.active_adapters, layer.token_adapter
    rows = tokens.trainable_tokens_delta[adapter]
    return tokens.base_layer, rows, torch.tensor(tokens.token_indices[adapter]).to(rows.device, non_blocking=True)


def name_tied_rows_once(model: Any) -> None:
    """Leave a tied head's trainable rows out of the state. torch cannot load a sharded module under a second name."""
    from peft.tuners.trainable_tokens import TrainableTokensLayer

    def drop(_: Any, state: dict[str, Any], prefix: str, __: Any) -> None:
        for name in [name for name in state if name.startswith(f"{prefix}trainable_tokens_")]:
            del state[name]

    for layer in model.modules():
        if isinstance(layer, TrainableTokensLayer) and layer.tied_adapter:
            layer.register_state_dict_post_hook(drop)


@contextmanager
def lora_inputs_uncast(model: Any) -> Iterator[None]:
    """Stop peft from casting each layer's input to float32, only for autocast to cast it back."""
    # peft's own disable_input_dtype_casting fails on a model with trainable tokens.
    from peft.tuners.lora import LoraLayer

    layers = [layer for layer in model.modules() if isinstance(layer, LoraLayer) and layer.cast_input_dtype_enabled]
    for layer in layers:
        layer.cast_input_dtype_enabled = False
    try:
        yield
    finally:
        for layer in layers:
            layer.cast_input_dtype_enabled = True


# torch


def cpu_has_bf16() -> bool:
    import torch

    return torch.cpu._is_avx512_bf16_supported()


def eager_if_compiling_fails() -> AbstractContextManager[None]:
    """A compiler that lacks headers or OpenMP then costs speed and a warning, and not the run."""
    import torch._dynamo

    return torch._dynamo.config.patch(suppress_errors=True)


def softmax_gradient(gradient: Any, weights: Any) -> Any:
    """The gradient of a softmax's input over its last dimension, in one kernel."""
    import torch

    return torch._softmax_backward_data(gradient, weights, -1, weights.dtype)


# datasets


def register_builder(name: str, module: str) -> None:
    """Make `load_dataset(name)` find the builder in `module`, and leave every other name alone.

    datasets has no public hook. Its table of packaged builders would resolve the files first, which drops some without
    a word (names with brackets; all but `the-test-of-time.txt` in a `data_dir`) and sends a download counter.
    """
    from datasets import load

    find, ours = load.dataset_module_factory, load.DatasetModule

    @wraps(find)
    def find_ours_first(path: str, *args: Any, **kwargs: Any) -> Any:
        return ours(module, None, {}) if path == name else find(path, *args, **kwargs)

    load.dataset_module_factory = find_ours_first


# torch, for decoding


def copy_module(module: Any, copy_child: Any) -> Any:
    """A module with the very same parameters and buffers, and `copy_child` of each child. `deepcopy` is far slower."""
    children = {name: None if child is None else copy_child(child) for name, child in module._modules.items()}
    clone = object.__new__(type(module))
    # As plain attributes too, the children are found without `Module.__getattr__`.
    vars(clone).update(vars(module), _modules=children, **children)
    return clone


def onednn_linear(inputs: Any, weight: Any, bias: Any) -> Any:
    """torch's `linear` through oneDNN, which is the quicker for a few dozen rows."""
    import torch

    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


def pack_linear(weight: Any) -> Any:
    """`linear(inputs, bias)` on a copy of `weight`, laid out for oneDNN. No public route is as fast."""
    import torch

    usual_rows = 20  # A hint: any number works.
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), usual_rows)
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return lambda inputs, bias: multiply(inputs, packed, bias, "none", [], "")


def pack_integers(weight: Any, scales: Any, zero: int) -> Any:
    """`linear(inputs - zero, weight) * scales` in float32, for inputs of uint8 and a weight of int8."""
    import torch

    packed = torch.ops.onednn.qlinear_prepack(weight, None), scales, torch.zeros(len(weight), dtype=torch.long)
    multiply = torch.ops.onednn.qlinear_pointwise
    return lambda inputs: multiply(inputs, 1.0, zero, *packed, None, 1.0, 0, torch.float32, "none", [], "")
