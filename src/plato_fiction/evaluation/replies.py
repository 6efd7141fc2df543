"""Asking a model every probe. This step needs no judge."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .probes import Probe, Reply

if TYPE_CHECKING:
    from ..inference import Chatbot


def collect_replies(
    model: Chatbot | str | Path,
    probes: Sequence[Probe],
    *,
    samples: int = 1,
    seed: int = 0,
    system: str | None = None,
    max_new_tokens: int = 64,
    candidates: int = 1,
    progress: Callable[[int], object] | None = None,
) -> list[Reply]:
    """Draw `samples` independent replies to each probe, each the best of `candidates`. The rows are plain JSON."""
    if isinstance(model, str | Path):
        from ..inference import Chatbot

        model = Chatbot.from_pretrained(model, books=[])
    asked = [(probe, sample) for probe in probes for sample in range(samples)]
    drawn = model.candidates(
        [probe["messages"] for probe, _ in asked],
        candidates=candidates,
        max_new_tokens=max_new_tokens,
        seed=seed,
        system=system,
        progress=progress,
    )
    return [
        {**probe, "sample": sample, "reply": ranked[0].text, "finished": ranked[0].finished}
        for (probe, sample), ranked in zip(asked, drawn, strict=True)
    ]
