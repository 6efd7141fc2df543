"""Tokens to text."""

from transformers import PreTrainedTokenizerBase

_BROKEN = "\ufffd"


def decode(tokenizer: PreTrainedTokenizerBase, tokens: list[int]) -> str:
    """The whole characters of a reply. A last one that has only some of its bytes is left out."""
    text = tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    if text.endswith(_BROKEN):
        # SentencePiece then also loses the characters before it, until its bytes (three at most) are cut off.
        shorter = [tokens[:-cut] for cut in (1, 2, 3)]
        texts = tokenizer.decode(shorter, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        text = max((text.rstrip(_BROKEN) for text in [text, *texts]), key=len)
    return text.strip()
