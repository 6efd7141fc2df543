"""Every use of another library's private names. tests/support/test_internals.py has a canary for each.

Each function imports what it needs, so that this module loads no heavy library.
"""

from functools import wraps
from typing import Any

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


def pack_linear(weight: Any) -> Any:
    """`linear(inputs, bias)` on a copy of `weight`, laid out for oneDNN. No public route is as fast."""
    import torch

    usual_rows = 20  # A hint: any number works.
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), usual_rows)
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return lambda inputs, bias: multiply(inputs, packed, bias, "none", [], "")
