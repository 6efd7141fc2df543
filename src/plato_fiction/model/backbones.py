"""Which backbones may be given our own attention, in training and in decoding."""

from transformers import PreTrainedConfig

#: Their attention is known to be nothing but a masked softmax, and their step never waits for the device.
BACKBONES = ("gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3")


def has_plain_attention(config: PreTrainedConfig, length: int) -> bool:
    """Whether the backbone is one of those, with no sliding window that `length` tokens would outgrow."""
    return config.model_type in BACKBONES and length <= (getattr(config, "sliding_window", None) or length)
