"""A recipe: everything that decides a run, as one checked value that is stored as YAML."""

import dataclasses
import glob
import os
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, TypeAdapter, ValidationError

from ..data.files.decoding import decode
from ..errors import InputError

FORMAT_VERSION = 1
_PATHS = ("base", "fiction", "dialogue", "exclude")
_NAMED = files(__package__) / "recipes"


def _listed(value: Any) -> Any:
    values = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return [_text(item) for item in values]


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


Paths = Annotated[list[str], BeforeValidator(_listed)]
Location = Annotated[str | None, BeforeValidator(_text)]


class Recipe(BaseModel):
    """What to train and how. docs/training.md describes each field; None leaves the choice to `train`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    base: Location = None
    fiction: Paths = []
    dialogue: Paths = []

    styles: Annotated[list[Literal["narration", "speech"]], BeforeValidator(_listed), Field(min_length=1)] | None = None
    min_words: PositiveInt = 12
    max_turns: PositiveInt = 8
    topic: str | None = Field(None, pattern=r"\S")
    keep: float = Field(0.25, gt=0, le=1)
    exclude: Location = None
    encoding: str | None = None
    columns: dict[Literal["text", "speaker", "turns", "conversation"], str] = {}
    validation_share: float = Field(0.05, ge=0, le=0.5)

    fiction_share: float | None = Field(None, gt=0, lt=1)
    responsive_share: float | None = Field(None, gt=0, le=1)
    min_reply_words: int | None = Field(None, ge=0)
    context_turns: int | None = Field(None, ge=0)
    strength: float | None = Field(None, gt=0, le=1)

    context: Literal["bidirectional", "causal"] | None = None
    plain: bool = False
    lora: bool = False
    lora_rank: PositiveInt = 16
    max_length: PositiveInt = 512
    compile: bool | None = None
    training: dict[str, Any] = {}

    @classmethod
    def load(cls, path_or_name: str | Path | None = None, /, **overrides: Any) -> Self:
        """Read a YAML file or a named recipe, such as "paper", and override its settings.

        Any `TrainingArguments` field may stand under `training` or beside the other settings.
        """
        return cls._merged(_read(path_or_name) if path_or_name else {}, overrides)

    def updated(self, **overrides: Any) -> Self:
        return self._merged(_located(self.model_dump(exclude_unset=True), Path()), overrides)

    @classmethod
    def _merged(cls, settings: dict[str, Any], overrides: dict[str, Any]) -> Self:
        stored = _sort(settings)
        given = _sort(_located(overrides, Path()))
        try:
            return cls(**stored | given | {"training": stored["training"] | given["training"]})
        except ValidationError as error:
            raise _complaint(error) from None

    def continued(self, asked: Self) -> Self:
        """This recipe, for resuming its run. `asked` may repeat its settings, and change how it is trained."""
        for name in asked.model_fields_set - {"training"}:
            if getattr(asked, name) not in (None, began := getattr(self, name)):
                raise InputError(f"This run began with {name}={began!r}, which --resume cannot change.")
        return self.model_copy(update={"training": self.training | asked.training})

    def save(self, path: Path) -> None:
        path.write_text(yaml.safe_dump(self.settings(), sort_keys=False, allow_unicode=True), encoding="utf-8")

    def settings(self) -> dict[str, Any]:
        """The recipe as plain data, without secrets."""
        return self.model_dump(mode="json", exclude={"training": {"hub_token"}})


def _read(path_or_name: str | Path) -> dict[str, Any]:
    path, named = Path(path_or_name), {file.name.removesuffix(".yaml"): file for file in _NAMED.iterdir()}
    if not path.is_file() and str(path_or_name) not in named:
        raise InputError(f"{path}: no such recipe file. The named recipes are: {', '.join(sorted(named))}.")
    try:
        settings = yaml.safe_load(decode((path if path.is_file() else named[str(path)]).read_bytes())[0])
    except (yaml.YAMLError, InputError, RecursionError) as error:
        raise InputError(f"{path} is not readable YAML: {error}") from None
    if not isinstance(settings or {}, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return _located(settings or {}, path.parent, Path())


def _located(settings: dict[str, Any], *folders: Path) -> dict[str, Any]:
    """Make local paths absolute, looking in each folder in turn, so that a stored recipe works from anywhere."""

    def locate(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [locate(item) for item in value]
        if not value or not isinstance(value, str | Path):
            return value
        for path in (folder.absolute() / Path(value).expanduser() for folder in folders):
            if path.exists() or next(glob.iglob(str(path), recursive=True), None):  # noqa: PTH207
                return os.path.normpath(path)
        return str(value)

    return {key: locate(value) if key in _PATHS else value for key, value in settings.items()}


def _sort(settings: dict[str, Any]) -> dict[str, Any]:
    """Check the keys, and gather those of `TrainingArguments` under `training`."""
    nested = settings.get("training") or {}
    if not isinstance(nested, dict):
        raise InputError("`training` must hold `key: value` lines.")
    own = {key: value for key, value in settings.items() if key in Recipe.model_fields}
    rest = {**nested, **{key: value for key, value in settings.items() if key not in own}}
    return own | {"training": {key: _argument(str(key), value) for key, value in rest.items()}}


def _argument(key: str, value: Any) -> Any:
    if key in ("max_steps", "seed") and type(value) is int:  # The command's own flags need not wait for torch.
        return value
    from transformers import TrainingArguments

    fields: dict[str, Any] = {field.name: field for field in dataclasses.fields(TrainingArguments) if field.init}
    if key == "output_dir":
        raise InputError("A recipe does not name its output folder: pass --out.")
    if key in Recipe.model_fields:
        raise InputError(f"{key!r} belongs at the top level of the recipe, not under `training`.")
    if key not in fields:
        raise InputError(f"Unknown setting {key!r}.{_suggestion(key, [*Recipe.model_fields, *fields])}")
    if key.endswith("_strategy") and value is False:  # YAML reads `no` as false.
        return "no"
    if fields[key].type not in (int, float, bool, int | None, float | None, bool | None):
        return value
    try:  # YAML reads 1e-4 as text.
        return TypeAdapter(fields[key].type).validate_python(value)
    except ValidationError as error:
        raise _complaint(error, key) from None


def _suggestion(key: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {close!r}?" for close in get_close_matches(key.lower(), list(known), n=1))


def _complaint(error: ValidationError, key: str | None = None) -> InputError:
    first = error.errors()[0]
    return InputError(f"{key or first['loc'][0]}: {first['msg']}, not {first['input']!r}.")


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """Read `key=value` pairs from the command line.

    >>> parse_settings(["strength=0.5", "styles=[speech]"])
    {'strength': 0.5, 'styles': ['speech']}
    """
    try:
        return {key: yaml.safe_load(value) for key, value in (pair.split("=", 1) for pair in pairs)}
    except (ValueError, yaml.YAMLError):
        raise InputError("Give each setting as KEY=VALUE, with a YAML value.") from None
