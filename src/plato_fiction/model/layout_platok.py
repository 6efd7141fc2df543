"""Roles, types and the prefix mask, read from token ids. This file travels with checkpoints.

    token  <2> hi all EOS <0> hello EOS <1> tea ? EOS | <0> yes please EOS
    type   0   0  0   0   0   0     0   0   0   0 0   | 1   1   1      1
    role   2   2  2   2   0   0     0   1   1   1 1   | 0   0   0      0

A header of several tokens takes effect at its last one, so no token's role depends on a later token.
All tensors are (batch, length). Nothing here waits for the device.
"""

import torch
from torch.nn import functional as F

from .configuration_platok import PlatoKConfig

NO_TURN = -1


def sample_numbers(
    like: torch.Tensor, position_ids: torch.Tensor | None, attention_mask: torch.Tensor | None = None
) -> torch.Tensor:
    """Number the samples packed into each row. One starts wherever an attended position is 0, and after padding."""
    attended = torch.ones_like(like) if attention_mask is None else attention_mask[:, -like.shape[1] :].long()
    if position_ids is None:
        return attended.cummax(-1).values
    return ((position_ids == 0) * attended).cumsum(-1)


def read_turns(config: PlatoKConfig, input_ids: torch.Tensor, samples: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Return each token's role and type. Tokens before a sample's first header have role 0 and type 0."""
    opened = _roles_opened(config.header_ids or [], input_ids)
    index = torch.arange(input_ids.shape[1], device=input_ids.device)
    latest = torch.where(opened != NO_TURN, index, 0).cummax(-1).values
    roles = opened.gather(1, latest).masked_fill(samples.gather(1, latest) != samples, NO_TURN)
    replying = roles == 0
    if config.context == "bidirectional":
        replying &= ~_comes_later(opened == 0, samples)
    return roles.clamp(min=0), replying.long()


def find_context(config: PlatoKConfig, token_type_ids: torch.Tensor, samples: torch.Tensor) -> torch.Tensor:
    """Mark the tokens that see each other: those before their sample's reply. Text with no reply is causal."""
    replying = token_type_ids == 1
    if config.context == "causal":
        return torch.zeros_like(replying)
    past_first = F.pad(samples, (config.causal_tokens, 0), value=-1)[:, : samples.shape[1]] == samples
    return ~replying & past_first & _comes_later(replying, samples)


def _roles_opened(header_ids: list[list[int]], input_ids: torch.Tensor) -> torch.Tensor:
    """The role whose header ends at each token, or NO_TURN."""
    if not header_ids:
        return torch.full_like(input_ids, NO_TURN)
    width = max(map(len, header_ids))
    anything = -1
    headers = torch.tensor([[anything] * (width - len(ids)) + ids for ids in header_ids])
    headers = headers.to(input_ids.device, non_blocking=True)
    windows = F.pad(input_ids, (width - 1, 0), value=anything).unfold(1, width, 1)[:, :, None]
    found, role = ((windows == headers) | (headers == anything)).all(-1).max(-1)
    return role.masked_fill(~found, NO_TURN)


def _comes_later(marked: torch.Tensor, samples: torch.Tensor) -> torch.Tensor:
    """Whether a marked token follows in the same sample."""
    none = samples.shape[1] + 1
    next_marked = F.pad(samples.masked_fill(~marked, none)[:, 1:], (0, 1), value=none)
    return next_marked.flip(-1).cummin(-1).values.flip(-1) == samples
