"""The loss of each source, for the logs."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from accelerate.utils import gather_object
from torch.nn import functional as F

from ..model.modeling_platok import IGNORED


class SourceLosses:
    """Sums stay on the device until they are taken."""

    def __init__(self) -> None:
        self._sums: dict[str, Any] = defaultdict(float)
        self._counts: Counter[str] = Counter()

    @torch.no_grad()
    def add(self, outputs: Mapping[str, Any], labels: torch.Tensor, sources: Mapping[str, torch.Tensor]) -> None:
        """`sources` gives each one's places among the batch's labelled tokens."""
        if (losses := outputs.get("token_losses")) is None:
            labelled = labels[:, 1:] != IGNORED
            losses = F.cross_entropy(
                outputs["logits"][:, :-1][labelled].float(), labels[:, 1:][labelled], reduction="none"
            )
        for name, places in sources.items():
            self._sums[name] += losses[places].sum()
            self._counts[name] += len(places)

    def take(self) -> dict[str, float]:
        """The mean loss of a token on all ranks since the last call, overall and by source."""
        own = [(name, float(self._sums.pop(name)), self._counts.pop(name)) for name in list(self._counts)]
        totals: dict[str, list[float]] = defaultdict(lambda: [0, 0])
        for name, total, count in sorted(gather_object(own)):
            for key in ("loss", f"{name}_loss"):
                totals[key][0] += total
                totals[key][1] += count
        return {key: total / count for key, (total, count) in totals.items()}
