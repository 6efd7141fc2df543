"""Grouping prompts so that little is padding and memory stays bounded."""

from collections.abc import Iterator, Sequence

from ..model import PlatoKForCausalLM
from ..support.hardware import memory_of
from .decoder import can_share_context, common_opening
from .sampling import Sampling

#: What one batch may take besides the weights: bytes on a CPU, and a share of the memory of a GPU.
CPU_BYTES = 2**30
GPU_SHARE = 1 / 32
#: A CPU pays for every padded token, and for each step of a further batch about as much as for this many.
_CPU_STEP_TOKENS = 24


def batches(
    model: PlatoKForCausalLM, prompts: Sequence[list[int]], sampling: Sampling, limit: int
) -> Iterator[list[int]]:
    """Yield indices into `prompts`, longest first. Prompt and reply together never exceed `limit` tokens."""
    lengths = list(map(len, prompts))
    opening = common_opening(model, prompts, max(lengths) + sampling.max_new_tokens + 1) if prompts else 0
    on_gpu = model.device.type == "cuda"
    budget = bytes_allowed(model)
    batch: list[int] = []
    padding = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batch:
            longest = lengths[batch[0]]
            steps = sampling.steps(limit - longest)
            padding += longest - lengths[index]
            if (
                (len(batch) + 1) * bytes_needed(model, longest, opening, steps, sampling.candidates) > budget
                or (not on_gpu and padding > _CPU_STEP_TOKENS * steps)
                or sampling.steps(limit - lengths[index]) != steps
            ):
                yield batch
                batch, padding = [], 0
        batch.append(index)
    if batch:
        yield batch


def bytes_allowed(model: PlatoKForCausalLM) -> float:
    if model.device.type == "cuda":
        return memory_of(model.device) * GPU_SHARE
    # Each step reads all the weights, so a large model needs a large batch to make that worth it.
    config = model.config.text_config
    return max(CPU_BYTES, min(memory_of(model.device) // 5, 48 * config.num_hidden_layers * config.hidden_size**2))


def bytes_needed(model: PlatoKForCausalLM, length: int, opening: int, steps: int, candidates: int) -> int:
    """An estimate for one conversation: its keys and values, reading its prompt, and its logits."""
    config = model.config.text_config
    heads = getattr(config, "num_attention_heads", 1)
    width = getattr(config, "head_dim", None) or config.hidden_size // heads
    per_token = 2 * config.num_hidden_layers * (getattr(config, "num_key_value_heads", None) or heads) * width
    copies = 1 if can_share_context(model, length + steps) else candidates
    own = length - opening
    cache = per_token * (copies * own + candidates * steps) + per_token // config.num_hidden_layers * opening
    return 4 * (cache + own * (16 * config.hidden_size + length) + 3 * candidates * config.vocab_size)
