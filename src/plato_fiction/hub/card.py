"""The model card, made from a template and the records in a model's folder."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData
from jinja2 import Environment, TemplateError
from markupsafe import Markup

from ..data.files.decoding import decode
from ..errors import InputError
from ..runs.layout import ADAPTER_CONFIG, EVALUATION, README, RECORD
from ..runs.record import Record
from ..runs.seal import is_sealed, sealed
from ..support.files import staged
from .checkpoint import Checkpoint
from .lineage import Base

#: Marks a repository that `push` made to hold the base of an adapter.
ADAPTER_BASE_TAG = "plato-fiction-adapter-base"
_LOCAL_NAME = 'name = "."  # this folder'
_FRONT_MATTER = re.compile(r"\A\s*---\n.*?\n---\n", re.DOTALL)
#: Other settings that are text may be paths, account names or secrets, so the card leaves them out.
_TEXT_SETTINGS = ("topic", "persona", "context", "styles", "optim", "lr_scheduler_type")


def write_card(folder: str | Path) -> Path:
    """Write README.md for a merged model, a plain one or an adapter. One that a person has edited is left alone."""
    checkpoint = Checkpoint.open(folder)
    target = checkpoint.folder / README
    if _own_text(target) is None:
        text = render(checkpoint, Base.of(checkpoint))
        with staged(target) as path:
            path.write_text(text, encoding="utf-8", newline="\n")
    return target


@contextmanager
def readme_kept(folder: Path) -> Iterator[None]:
    """peft writes into a README as it saves an adapter. This puts back one that a person has edited."""
    kept = (folder / README).read_bytes() if _own_text(folder / README) else None
    try:
        yield
    finally:
        if kept:
            (folder / README).write_bytes(kept)
        elif (folder / ADAPTER_CONFIG).is_file():
            (folder / README).unlink(missing_ok=True)


def card_to_publish(checkpoint: Checkpoint, base: Base, repo_id: str, adapter_base: str) -> str:
    """The folder's README if a person has written in it, and otherwise a new card, which has the latest results."""
    new, own = render(checkpoint, base, repo_id, adapter_base=adapter_base), _own_text(checkpoint.folder / README)
    if own is None:
        return new
    if not _FRONT_MATTER.match(own):
        own = f"{new.removesuffix(_FRONT_MATTER.sub('', new))}\n{own}"
    elif adapter_base and Path(local := str((card := ModelCard(own)).data.get("base_model"))).is_absolute():
        card.data["tags"] = [tag for tag in card.data.get("tags", []) if local not in tag]  # as peft leaves them
        card.data["base_model"] = adapter_base
        own = str(card)
    return own.replace(_LOCAL_NAME, _name_line(repo_id))


def card_of_export(checkpoint: Checkpoint, *, is_exact: bool) -> str:
    """An export has no records to make its card from again. So the card is not sealed, and `push` takes it as it is."""
    text = render(checkpoint, Base.of(checkpoint), kind="plain", with_scores=is_exact)
    return text[: -len(sealed(""))]


def render(
    checkpoint: Checkpoint,
    base: Base,
    repo_id: str | None = None,
    *,
    adapter_base: str | None = None,
    is_adapter_base: bool = False,
    kind: str | None = None,
    with_scores: bool = True,
) -> str:
    run, config, kind = checkpoint.run.record() or Record(), checkpoint.config, kind or checkpoint.kind
    evaluation = checkpoint.run.evaluation() if with_scores else {}
    environment = Environment(trim_blocks=True, keep_trailing_newline=True, finalize=_as_text)
    environment.filters["number"] = _number
    template = environment.from_string((files(__package__) / "template.md.jinja").read_text(encoding="utf-8"))
    title = repo_id.rpartition("/")[2] if repo_id else "Chat model"
    backbone = config.get("text_config", config)
    window = backbone.get("max_position_embeddings") or backbone.get("n_positions")
    try:
        settings = _settings(run, window)
        metadata = ModelCardData(
            model_name=title if evaluation else None,
            base_model=adapter_base or (base.name if base.on_hub else None),
            language=[code for code in run.languages if code != "und"] or None,
            library_name="peft" if kind == "adapter" else "transformers",
            pipeline_tag="text-generation",
            tags=["plato-fiction", "conversational", *([ADAPTER_BASE_TAG] if is_adapter_base else [])],
            eval_results=_results(evaluation) or None,
            **_licence_metadata(base),
        )
        text = template.render(
            metadata=metadata.to_yaml(),
            title=title,
            kind=kind,
            base=base,
            adapter_base=adapter_base,
            is_adapter_base=is_adapter_base,
            name_line=_name_line(repo_id) if repo_id else _LOCAL_NAME,
            context=config.get("context"),
            max_length=window,
            japanese=run.languages[:1] == ["ja"],
            topic=settings.get("topic"),
            mix=run.mix,
            recipe=settings,
            versions=run.versions,
            losses=run.losses if with_scores and run.losses.get("after") else None,
            evaluation=evaluation,
        )
    except (AttributeError, LookupError, TypeError, TemplateError) as error:
        raise InputError(f"{RECORD} or {EVALUATION} of {checkpoint.folder} is damaged: {error!r}") from error
    return sealed(text)


def _name_line(repo_id: str) -> str:
    return f'name = "{repo_id}"'


def _own_text(path: Path) -> str | None:
    """The text of a README, unless a program wrote all of it: this one, or peft."""
    if not path.is_file() or is_sealed(path):
        return None
    text = decode(data)[0] if (data := path.read_bytes()).strip() else ""
    body = re.sub(r"### Framework versions\s+- PEFT \S+", "", _FRONT_MATTER.sub("", text)).strip()
    return None if not text or body == ModelCard.from_template(ModelCardData()).text.strip() else text


def _licence_metadata(base: Base) -> dict[str, Any]:
    link = base.licence.get("license_link", "")
    if link and "://" not in link:  # It names a file of the base's own repository.
        return base.licence | {
            "license_link": f"https://huggingface.co/{base.name}/blob/main/{link}" if base.on_hub else None
        }
    return base.licence


def _settings(run: Record, window: int | None) -> dict[str, Any]:
    """The settings that had an effect, as they had it."""
    recipe, names = run.recipe, {share.source for share in run.mix}
    styles = {*(recipe.get("styles") or ["narration"] if recipe.get("fiction") else [])}
    styles = styles.union(*(source["styles"] for source in recipe.get("sources", []))) - {"dialogue"}
    selected = styles and recipe.get("topic") and recipe.get("keep", 0) < 1
    used = {"topic": selected, "keep": selected, "min_words": "narration" in styles, "max_turns": styles}
    used |= {"fiction_share": names >= {"fiction", "dialogue"}, "lora_rank": recipe.get("lora")}
    if run.teacher:  # It chooses its own passages.
        used |= {"topic": True} | ({} if "narration" in names else dict.fromkeys(["keep", "min_words", "max_turns"]))
    used |= {
        "replay_weight": "replay" in names,
        "narration_weight": run.teacher and "narration" in names,
        "validation_share": run.losses,
        "format_version": False,
        "max_steps": False,
    }
    settings = recipe | recipe.get("training", {}) | {"steps": run.steps}
    if window and settings.get("max_length"):
        settings["max_length"] = min(settings["max_length"], window)
    return {
        name: ", ".join(value) if isinstance(value, list) else value
        for name, value in settings.items()
        if used.get(name, True) and (isinstance(value, int | float) or (name in _TEXT_SETTINGS and value))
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
