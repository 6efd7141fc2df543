"""Running the model one token at a time for a grid of replies: a row per conversation, a column per candidate."""

from collections.abc import Sequence

import torch
from transformers import DynamicCache

from ..model import PlatoKForCausalLM


class Decoder:
    """Reads each prompt once, then gives every candidate a copy of its cache. This works with any backbone."""

    #: Whether leaving finished replies out of the grid saves time.
    shrinks = True

    def __init__(self, model: PlatoKForCausalLM, prompts: Sequence[list[int]]) -> None:
        self.model = model
        longest = max(map(len, prompts))
        ids = torch.tensor([[0] * (longest - len(prompt)) + prompt for prompt in prompts], device=model.device)
        lengths = torch.tensor([len(prompt) for prompt in prompts], device=model.device)
        positions = torch.arange(longest, device=model.device) - (longest - lengths[:, None])
        self.attended = positions >= 0
        # A plain cache keeps what a sliding window would drop; the mask still applies the window.
        self.cache = DynamicCache()
        output = model(ids, self.attended, positions.clamp(min=0), self.cache, logits_to_keep=1, use_cache=True)
        #: (conversations, 1, vocabulary), for the first token of every candidate.
        self.first_logits: torch.Tensor = output.logits

    def branch(self, candidates: int, steps: int) -> None:
        """Prepare for `steps` more tokens in each of `candidates` replies to every prompt."""
        self.cache.batch_repeat_interleave(candidates)
        self.attended = self.attended.repeat_interleave(candidates, dim=0)

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        """Read (conversations, candidates) tokens and return (conversations, candidates, vocabulary) logits."""
        ids = tokens.reshape(-1, 1)
        positions = self.attended.sum(-1, keepdim=True)
        self.attended = torch.nn.functional.pad(self.attended, (0, 1), value=True)
        turn = {"role_ids": torch.zeros_like(ids), "token_type_ids": torch.ones_like(ids)}
        logits = self.model(ids, self.attended, positions, self.cache, use_cache=True, **turn).logits
        return logits.view(*tokens.shape, -1)

    def keep(self, rows: torch.Tensor, cells: torch.Tensor) -> None:
        """Shrink the grid to these `rows`, and within them to these `cells` of the flattened grid."""
        self.cache.batch_select_indices(cells)
        self.attended = self.attended[cells]
