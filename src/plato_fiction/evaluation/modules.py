"""The metrics as `evaluate` modules. Each script in metrics/ names its figures; the work is the scorer's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import datasets
import evaluate

from ..errors import InputError
from ..sessions import USER
from .books import Books
from .judge import Judge
from .probes import Kind, Reply, language_of_texts
from .scoring import Scorer
from .wording import quiz_level

SCRIPTS = Path(__file__).parent / "metrics"
_TEXT = datasets.Value("string")
_COLUMNS = {"contexts": _TEXT, "references": datasets.List(_TEXT), "finished": datasets.Value("bool")}


def metric_path(name: str) -> str:
    """The script of a metric, for `evaluate.load` or `evaluate.combine`."""
    names = sorted(script.stem for script in SCRIPTS.glob("*.py"))
    if name not in names:
        raise InputError(f"there is no metric {name!r}; choose from {', '.join(names)}")
    return str(SCRIPTS / f"{name}.py")


class ReplyMetric(evaluate.Metric):
    """Returns each figure, and its 95% interval under the same name plus `_interval`."""

    figures: ClassVar[tuple[str, ...]]
    #: Inputs with one item for each prediction, and options, that the metric cannot do without.
    columns: ClassVar[tuple[str, ...]] = ()
    needs: ClassVar[tuple[str, ...]] = ()
    judged: ClassVar[bool] = False
    kind: ClassVar[Kind] = "topic"

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({"predictions": _TEXT} | {name: _COLUMNS[name] for name in self.columns})
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)

    def _compute(self, predictions: Sequence[str], **given: Any) -> dict[str, Any]:
        if not predictions:
            raise InputError("there are no predictions to score")
        if missing := [name for name in self.needs if not given.get(name)]:
            raise InputError(f"{self.figures[0]} needs {missing[0]}=")
        contexts = given.get("contexts") or [""] * len(predictions)
        if len(contexts) != len(predictions):
            raise InputError(f"{len(predictions)} predictions need as many contexts, not {len(contexts)}")
        replies: list[Reply] = [
            {
                "id": context or str(row),
                "kind": self.kind,
                "messages": [{"role": USER, "content": turn} for turn in context.split("\n")],
                "answers": given["references"][row] if "references" in self.columns else [],
                "sample": 0,
                "reply": prediction,
                "finished": given["finished"][row] if "finished" in self.columns else True,
            }
            for row, (prediction, context) in enumerate(zip(predictions, contexts, strict=True))
        ]
        language = language_of_texts([*contexts, *predictions])
        scorer = Scorer(
            judge=Judge(language, given.get("encoder")) if self.judged else None,
            topic=given.get("topic"),
            books=Books(given["books"], language=language) if "books" in self.needs else None,
        )
        measures = scorer.score(replies).measures
        results: dict[str, Any] = {}
        for name in filter(measures.__contains__, self.figures):
            estimate = measures[name].estimate()
            results |= {name: estimate.value, f"{name}_interval": (estimate.low, estimate.high)}
        if "knowledge" in results:
            results["knowledge_level"] = quiz_level(results["knowledge"])
        return results
