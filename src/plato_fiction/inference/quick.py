"""A Chatbot for work in bulk, such as teaching and judging, where speed counts for more than the last digit."""

import torch

from ..model import load_config, load_model
from ..support.hardware import best_device
from ..support.int8 import has_fast_int8, is_worth_rounding, to_int8
from .chatbot import Chatbot


def quick_chatbot(name: str) -> Chatbot:
    """Open a model as `Chatbot.from_pretrained` does, but a large one on a CPU in 8-bit integers."""
    if not (has_fast_int8(best_device()) and is_worth_rounding(load_config(name).get_text_config())):
        return Chatbot.from_pretrained(name, books=[])
    model, tokenizer = load_model(name, dtype=torch.bfloat16)
    to_int8(model)
    return Chatbot(model, tokenizer)
