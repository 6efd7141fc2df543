"""A recipe: everything that decides a run, as one checked value that is stored as YAML."""

import dataclasses
import glob
import os
import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    field_validator,
)

from ..data.files.decoding import decode
from ..errors import InputError
from ..sessions import Style
from .personas import read_persona

FORMAT_VERSION = 2
NO_TEACHER = "none"
_PATHS = ("base", "teacher", "fiction", "dialogue", "exclude", "sources", "paths")
_NAMED = files(__package__) / "recipes"
#: Training arguments that leave the weights as they would be. Rows in an update are checked as a product.
_INCIDENTAL = re.compile(
    r"(logging|log|save|eval|dataloader|ddp|per_device)_.*|gradient_accumulation_steps|activation_checkpointing.*"
    r"|report_to|run_name|project|disable_tqdm|hub_.*"
)
_LENGTH = ("max_steps", "num_train_epochs")


def _listed(value: Any) -> Any:
    values = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return [_text(item) for item in values]


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


Paths = Annotated[list[str], BeforeValidator(_listed)]
Location = Annotated[str | None, BeforeValidator(_text)]


class _Targets(BaseModel):
    """Which of a source's turns are learnt, and with how much context."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    responsive_share: float | None = Field(None, gt=0, le=1)
    min_reply_words: int | None = Field(None, ge=0)
    context_turns: int | None = Field(None, ge=0)

    def targets(self) -> dict[str, Any]:
        return self.model_dump(include=set(_Targets.model_fields), exclude_none=True)


class SourceRecipe(_Targets):
    """Files to learn from, under a name. Its `weight` among the others is its share of the supervised tokens."""

    name: str = Field(pattern=r"^\w[\w-]*$")
    paths: Paths = Field(min_length=1)
    #: Beside the styles of reading, "taught" has a teacher write from the books and "replay" has the base answer.
    styles: Annotated[list[Style | Literal["taught", "replay"]], BeforeValidator(_listed), Field(min_length=1)] = [
        "dialogue"
    ]
    weight: float = Field(1, gt=0, allow_inf_nan=False)

    @property
    def is_written(self) -> bool:
        return self.styles[0] in ("taught", "replay")

    @field_validator("styles")
    @classmethod
    def _check_written_alone(cls, styles: list[str]) -> list[str]:
        if styles[1:] and {"taught", "replay"}.intersection(styles):
            raise ValueError("taught and replay each need a source of their own")
        return styles


class Recipe(_Targets):
    """What to train and how. docs/training.md describes each field; None leaves the choice to `train`."""

    format_version: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    base: Location = None
    fiction: Paths = []
    dialogue: Paths = []
    sources: list[SourceRecipe] = []

    teacher: Location = None
    #: With no login or query, as the recipe is stored.
    teacher_url: str | None = Field(None, pattern=r"^https?://[^@?]+$")
    lessons: PositiveInt | None = None
    replay_weight: float = Field(0.2, ge=0, allow_inf_nan=False)
    narration_weight: float = Field(0, ge=0, allow_inf_nan=False)
    persona: str | None = None
    character: str | None = Field(None, pattern=r"\S")
    keep_index: bool | None = None

    styles: Annotated[list[Literal["narration", "speech"]], BeforeValidator(_listed), Field(min_length=1)] | None = None
    min_words: PositiveInt = 12
    max_turns: PositiveInt = 8
    topic: str | None = Field(None, pattern=r"\S")
    keep: float = Field(0.25, gt=0, le=1)
    exclude: Location = None
    keep_slurs: bool = False
    encoding: str | None = None
    columns: dict[Literal["text", "speaker", "turns", "conversation"], str] = {}
    validation_share: float = Field(0.05, ge=0, le=0.5)

    fiction_share: float | None = Field(None, gt=0, lt=1)
    strength: float | None = Field(None, gt=0, le=1)

    context: Literal["bidirectional", "causal"] | None = None
    turn_embeddings: bool | None = None
    plain: bool = False
    lora: bool | None = None
    lora_rank: PositiveInt = 16
    base_bits: Literal[4, 8, 16] | None = None
    max_length: PositiveInt | None = None
    compile: bool | None = None
    training: dict[str, Any] = {}

    @classmethod
    def load(cls, path_or_name: str | Path | None = None, /, **overrides: Any) -> Self:
        """Read a YAML file or a named recipe, such as "paper", and override its settings.

        Any `TrainingArguments` field may stand under `training` or beside the other settings.
        """
        return cls._merged(read_settings(path_or_name) if path_or_name else {}, overrides)

    def updated(self, **overrides: Any) -> Self:
        return self._merged(_located(self.model_dump(exclude_unset=True), Path()), overrides)

    @classmethod
    def _merged(cls, settings: dict[str, Any], overrides: dict[str, Any]) -> Self:
        stored = _sort(settings)
        given = _sort(_located(overrides, Path()))
        try:
            recipe = cls(**stored | given | {"training": stored["training"] | given["training"]})
        except ValidationError as error:
            raise _complaint(error) from None
        _check_once(source.name for source in recipe.all_sources())
        return recipe.model_copy(update={"persona": read_persona(recipe.persona)}) if recipe.persona else recipe

    def filled(self, **defaults: Any) -> Self:
        """This recipe, with these values wherever it has none."""
        return self.model_copy(update={key: value for key, value in defaults.items() if getattr(self, key) is None})

    @property
    def is_taught(self) -> bool:
        return bool(self.fiction and (self.teacher or self.teacher_url)) and self.teacher != NO_TEACHER

    @property
    def may_be_taught(self) -> bool:
        """Whether a teacher is left to `train`. Naming the styles asks for the books' own text, as format 1 did."""
        is_silent = not (self.teacher or self.teacher_url or self.styles)
        return bool(self.fiction) and is_silent and self.format_version > 1

    def all_sources(self) -> list[SourceRecipe]:
        """`fiction` and `dialogue`, which share a weight of 1, then `sources`. Each has its targets filled in."""
        share = (self.fiction_share or 0.5) if self.fiction and self.dialogue else None
        books = {"name": "fiction", "styles": self.styles or ["speech", "narration"], "weight": share or 1}
        chats = {"name": "dialogue", "weight": 1 - (share or 0)}
        flagged: list[dict[str, Any]] = [
            each | {"paths": paths} for each, paths in ((books, self.fiction), (chats, self.dialogue)) if paths
        ]
        if self.is_taught:  # The teacher's conversations come first, in the books' place.
            flagged[0] |= {"name": "taught", "styles": "taught"}
            replay = {"name": "replay", "styles": "replay", "paths": self.fiction, "weight": self.replay_weight}
            prose = replay | {"name": "narration", "styles": "narration", "weight": self.narration_weight}
            # A character has only their own words.
            flagged += [each for each in ([replay] if self.character else [replay, prose]) if each["weight"]]
        listed = [source.model_dump(exclude_none=True) for source in self.sources]
        return [SourceRecipe(**self.targets() | source) for source in flagged + listed]

    def continued(self, asked: Self, *, has_trained: bool) -> Self:
        """This recipe, for resuming its run. Once that has trained, `asked` may change only its length."""
        began = dict(self) | self.training | {"teacher": self.teacher or NO_TEACHER}
        given = {name: getattr(asked, name) for name in asked.model_fields_set - {"training", "format_version"}}
        if has_trained:
            given |= {name: value for name, value in asked._decisive_arguments().items() if name not in _LENGTH}
        for name, value in given.items():
            if value not in (None, began.get(name)):
                start = f"{name}={began[name]!r}" if name in began else f"the default {name}"
                raise InputError(f"This run began with {start}, which --resume cannot change. Start a new run.")
        # Trainer goes by max_steps if it has both.
        replaced = _LENGTH if asked.training.keys() & _LENGTH else ()
        kept = {name: value for name, value in self.training.items() if name not in replaced}
        return self.model_copy(update={"training": kept | asked.training})

    def trains_like(self, other: Self) -> bool:
        one, two = (dict(each) | {"training": each._decisive_arguments()} for each in (self, other))
        return one == two

    def _decisive_arguments(self) -> dict[str, Any]:
        return {name: value for name, value in self.training.items() if not _INCIDENTAL.fullmatch(name)}

    def save(self, path: Path) -> None:
        path.write_text(yaml.safe_dump(self.settings(), sort_keys=False, allow_unicode=True), encoding="utf-8")

    def settings(self) -> dict[str, Any]:
        """The recipe as plain data, without secrets."""
        return self.model_dump(mode="json", exclude={"training": {"hub_token"}})


class _NoRepeatedKeys(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _check_once(str(key.value) for key, _ in node.value)
        return super().construct_mapping(node, deep)


def _check_once(keys: Iterable[str]) -> None:
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        raise InputError(f"{repeated[0]!r} is given twice. Give it once, with a list if it takes several values.")


def read_settings(path_or_name: str | Path) -> dict[str, Any]:
    """What a recipe file says, unchecked, with its paths made absolute."""
    path, named = Path(path_or_name), {file.name.removesuffix(".yaml"): file for file in _NAMED.iterdir()}
    if not path.is_file() and str(path_or_name) not in named:
        raise InputError(f"{path}: no such recipe file. The named recipes are: {', '.join(sorted(named))}.")
    try:
        settings = yaml.load(decode((path if path.is_file() else named[str(path)]).read_bytes())[0], _NoRepeatedKeys)
    except (yaml.YAMLError, InputError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as a recipe: {error}") from None
    if not settings or not isinstance(settings, dict):
        raise InputError(f"{path} {'must hold' if settings else 'is empty. A recipe holds'} `key: value` lines.")
    return _located(settings, path.parent, Path())


def _located(settings: dict[str, Any], *folders: Path) -> dict[str, Any]:
    """Make local paths absolute, looking in each folder in turn, so that a stored recipe works from anywhere."""

    def locate(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [locate(item) for item in value]
        if isinstance(value, dict | SourceRecipe):
            return _located(dict(value), *folders)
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
    _check_once([*settings, *nested])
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
    place = key or ".".join(part for part in first["loc"][:3] if isinstance(part, str))
    if place == "teacher_url":
        return InputError(
            "teacher_url is an http or https address with no login or query. Set OPENAI_API_KEY for a key."
        )
    return InputError(f"{place}: {first['msg']}, not {first['input']!r}.")


def parse_settings(pairs: Iterable[str], **flags: Any) -> dict[str, Any]:
    """Read `key=value` pairs from the command line, beside those of its `flags` that were given.

    >>> parse_settings(["strength=0.5", "styles=[speech]"], lora=True, seed=None)
    {'strength': 0.5, 'styles': ['speech'], 'lora': True}
    """
    try:
        given = [(key, yaml.load(value, _NoRepeatedKeys)) for key, value in (pair.split("=", 1) for pair in pairs)]
    except ValueError, yaml.YAMLError:
        raise InputError("Give each setting as KEY=VALUE, with a YAML value.") from None
    given += [(key, value) for key, value in flags.items() if value is not None]
    _check_once(key for key, _ in given)
    return dict(given)
