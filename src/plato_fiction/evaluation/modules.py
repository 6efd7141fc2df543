"""The metrics as `evaluate` modules."""

from collections.abc import Sequence
from typing import Any, ClassVar

import datasets
import evaluate

from ..errors import InputError
from ..support.files import staged
from .books import Books
from .judges import EncoderJudge
from .metrics import METRICS, Exchange, Metric
from .probes import language_of_texts
from .scoring import Scorer
from .sense import open_sense_judge

_TEXT = datasets.Value("string")
_COLUMNS = {"contexts": _TEXT, "references": datasets.List(_TEXT), "finished": datasets.Value("bool")}
_SCRIPT = """from plato_fiction.evaluation import modules

class {title}(modules.ReplyMetric):
    module = "{name}"
"""


def metric_path(name: str) -> str:
    """The script of a metric, for `evaluate.load` or `evaluate.combine`."""
    names = sorted({metric.module or key for key, metric in METRICS.items()})
    if name not in names:
        raise InputError(f"there is no metric {name!r}; choose from {', '.join(names)}")
    # `evaluate` loads only from a file, and must itself be able to write to this cache.
    path = evaluate.config.HF_MODULES_CACHE / "plato-fiction-metrics" / f"{name}.py"
    script = _SCRIPT.format(name=name, title=name.title().replace("_", "")).encode()
    if not path.is_file() or path.read_bytes() != script:
        with staged(path) as scratch:
            scratch.write_bytes(script)
    return str(path)


class ReplyMetric(evaluate.Metric):
    """Returns each figure, and its 95% interval under the same name plus `_interval`."""

    module: ClassVar[str]

    @property
    def metrics(self) -> dict[str, Metric]:
        return {name: metric for name, metric in METRICS.items() if (metric.module or name) == self.module}

    def _info(self) -> evaluate.MetricInfo:
        columns = {column: _COLUMNS[column] for metric in self.metrics.values() for column in metric.columns}
        description = "\n".join(f"{metric.label}: {metric.meaning}." for metric in self.metrics.values())
        return evaluate.MetricInfo(description, citation="", features=datasets.Features(predictions=_TEXT, **columns))

    def _compute(self, predictions: Sequence[str], **given: Any) -> dict[str, Any]:
        if not (count := len(predictions)):
            raise InputError("there are no predictions to score")
        needs = {need for metric in self.metrics.values() for need in metric.needs}
        if missing := [need for need in needs - {"judge", "sense_judge"} if not given.get(need)]:
            raise InputError(f"{self.module} needs {missing[0]}=")
        contexts = given.get("contexts") or [""] * count
        if len(contexts) != count:
            raise InputError(f"{count} predictions need as many contexts, not {len(contexts)}")
        language = language_of_texts([*contexts, *predictions])
        scorer = Scorer(
            judge=EncoderJudge(language, given.get("encoder")) if "judge" in needs else None,
            topic=given.get("topic"),
            books=Books(given["books"], language=language) if "books" in needs else None,
            sense_judge=open_sense_judge(given.get("sense_judge"), language) if "sense_judge" in needs else None,
        )
        answers = given["references"] if "references" in self.features else [[]] * count
        finished = given["finished"] if "finished" in self.features else [True] * count
        ids = [context or str(row) for row, context in enumerate(contexts)]
        exchanges = list(
            map(Exchange, ids, (each.split("\n") for each in contexts), predictions, answers, finished, strict=False)
        )
        results: dict[str, Any] = {}
        for name, metric in self.metrics.items():
            if measure := scorer.measure(metric, exchanges)[0]:
                estimate = measure.estimate()
                results |= {name: estimate.value, f"{name}_interval": (estimate.low, estimate.high)}
                if metric.level:
                    results[f"{name}_level"] = metric.level(estimate.value)
        return results
