"""What each kind of backbone allows beyond its own forward pass. One that is not listed gets none of it."""

from dataclasses import dataclass, replace

from transformers import PreTrainedConfig


@dataclass(frozen=True)
class Capabilities:
    #: Training may use our attention over packed rows: the backbone's is a masked softmax and nothing else.
    packed_attention: bool = False
    #: Candidates may read one copy of their context: the same, and its keys do not change as the text grows.
    shared_context: bool = False
    #: A step never waits for the device, so it can be replayed as a CUDA graph.
    graphs: bool = False


_ALL = Capabilities(packed_attention=True, shared_context=True, graphs=True)
BACKBONES = dict.fromkeys(["gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3", "smollm3"], _ALL)


def capabilities(config: PreTrainedConfig, length: int) -> Capabilities:
    """What a backbone with these settings allows for sequences of up to `length` tokens."""
    found = BACKBONES.get(config.model_type, Capabilities())
    if length > (getattr(config, "sliding_window", None) or length):
        return Capabilities()
    if getattr(config, "attention_dropout", 0) or getattr(config, "attn_pdrop", 0):
        found = replace(found, packed_attention=False)
    if (getattr(config, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope"):
        found = replace(found, shared_context=False, graphs=False)
    return found
