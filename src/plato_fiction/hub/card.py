"""The model card, made from a template and the records in a model's folder."""

import hashlib
import math
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Environment, TemplateError
from markupsafe import Markup

from ..errors import InputError
from ..runs.layout import EVALUATION, RECORD
from ..support.files import staged
from .checkpoint import Checkpoint
from .lineage import README, Base

#: Marks a repository that `push` made to hold the base of an adapter.
ADAPTER_BASE_TAG = "plato-fiction-adapter-base"
_LOCAL_NAME = 'name = "."  # this folder'
#: A card ends with a digest of its text, which tells whether someone has edited it since.
_SEAL = "\n<!-- plato-fiction card {} -->\n"
#: peft and Trainer write cards of their own, with local paths in them.
_LIBRARY_CARD = re.compile(r"^- PEFT \d|This model card has been generated automatically", re.MULTILINE)
#: Other settings that are text may be paths, account names or secrets, so the card leaves them out.
_TEXT_SETTINGS = ("topic", "context", "styles", "optim", "lr_scheduler_type")


def write_card(folder: str | Path) -> Path:
    """Write README.md for a merged model, a plain one or an adapter. One that a person has edited is left alone."""
    checkpoint = Checkpoint.open(folder)
    target = checkpoint.folder / README
    if _own_text(target) is None:
        text = render(checkpoint, Base.of(checkpoint))
        with staged(target) as path:
            path.write_text(text, encoding="utf-8", newline="\n")
    return target


def card_to_publish(checkpoint: Checkpoint, base: Base, repo_id: str, adapter_base: str | None) -> str:
    """The folder's card if a person has edited it, and otherwise a new one, which has the latest results."""
    own = _own_text(checkpoint.folder / README)
    if own and own.startswith("---"):  # Without metadata it is some other README.
        return own.replace(_LOCAL_NAME, _name_line(repo_id))
    return render(checkpoint, base, repo_id, adapter_base=adapter_base)


def render(
    checkpoint: Checkpoint,
    base: Base,
    repo_id: str | None = None,
    *,
    adapter_base: str | None = None,
    is_adapter_base: bool = False,
) -> str:
    run, evaluation, config = checkpoint.record(RECORD), checkpoint.record(EVALUATION), checkpoint.config
    environment = Environment(trim_blocks=True, keep_trailing_newline=True, finalize=_as_text)
    environment.filters["number"] = _number
    template = environment.from_string((files(__package__) / "template.md.jinja").read_text(encoding="utf-8"))
    title = repo_id.rpartition("/")[2] if repo_id else "Chat model"
    backbone = config.get("text_config", config)
    try:
        metadata = ModelCardData(
            model_name=title if evaluation else None,
            base_model=adapter_base or (base.name if base.on_hub else None),
            language=[code for code in run.get("languages", []) if code != "und"] or None,
            library_name="peft" if checkpoint.base else "transformers",
            pipeline_tag="text-generation",
            tags=["plato-fiction", "conversational", *([ADAPTER_BASE_TAG] if is_adapter_base else [])],
            eval_results=_results(evaluation) or None,
            **_licence_metadata(base),
        )
        text = template.render(
            metadata=metadata.to_yaml(),
            title=title,
            kind=checkpoint.kind,
            base=base,
            adapter_base=adapter_base,
            is_adapter_base=is_adapter_base,
            name_line=_name_line(repo_id) if repo_id else _LOCAL_NAME,
            context=config.get("context"),
            max_length=backbone.get("max_position_embeddings") or backbone.get("n_positions"),
            japanese=run.get("languages", [])[:1] == ["ja"],
            topic=run.get("recipe", {}).get("topic"),
            mix=run.get("mix"),
            recipe=_settings(run),
            versions=run.get("versions"),
            losses=run["losses"] if run.get("losses", {}).get("after") else None,
            evaluation=evaluation,
        )
    except (AttributeError, LookupError, TypeError, TemplateError) as error:
        raise InputError(f"{RECORD} or {EVALUATION} of {checkpoint.folder} is damaged: {error!r}") from error
    return text + _seal(text)


def _name_line(repo_id: str) -> str:
    return f'name = "{repo_id}"'


def _seal(text: str) -> str:
    return _SEAL.format(hashlib.sha256(text.encode()).hexdigest()[:16])


def _own_text(path: Path) -> str | None:
    """The text of a README, unless a program wrote all of it."""
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    body = text[: -len(_seal(""))]
    return None if not text or text == body + _seal(body) or _LIBRARY_CARD.search(text) else text


def _licence_metadata(base: Base) -> dict[str, Any]:
    link = base.licence.get("license_link", "")
    if link and "://" not in link:  # It names a file of the base's own repository.
        return base.licence | {
            "license_link": f"https://huggingface.co/{base.name}/blob/main/{link}" if base.on_hub else None
        }
    return base.licence


def _settings(run: dict[str, Any]) -> dict[str, Any]:
    recipe = run.get("recipe", {})
    settings = recipe | recipe.get("training", {}) | {"steps": run.get("steps")}
    return {
        name: ", ".join(value) if isinstance(value, list) else value
        for name, value in settings.items()
        if name != "format_version" and (isinstance(value, int | float) or (name in _TEXT_SETTINGS and value))
    }


def _results(evaluation: dict[str, Any]) -> list[EvalResult]:
    return [
        EvalResult("text-generation", "plato-fiction-evaluation", "plato-fiction evaluation", name, round(value, 4))
        for model in evaluation.get("models", [])
        if model["name"] == "tuned"
        for name, estimate in model["metrics"].items()
        if estimate and (value := estimate["value"]) is not None and math.isfinite(value)
    ]


def _number(value: float | None) -> Markup:
    return Markup("" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}")


def _as_text(value: object) -> str:
    """Keep a value on one line, with nothing in it that Markdown or HTML would obey."""
    if isinstance(value, Markup):
        return str(value)
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", " ".join(str(value).split()))
