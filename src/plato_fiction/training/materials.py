"""What a run is made from: a model and sessions. Each is read when first asked for."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from datasets import Dataset, concatenate_datasets
from transformers import PreTrainedTokenizerBase

from ..data import load_with_reports
from ..data.pipeline import processes_for
from ..data.selection.held_out import hold_out
from ..errors import InputError
from ..model import ChatEncoder, PlatoKConfig, PlatoKForCausalLM, load_config, load_model
from ..model.adapters import revision_of
from ..model.conversion import set_persona
from ..runs.recipe import NO_TEACHER, Recipe, SourceRecipe
from ..sessions import Style
from ..support.hardware import release_memory
from ..synthesis.lessons import Lessons, read_lessons, read_prose, synthesize
from ..synthesis.replay import replay
from ..synthesis.teachers import LocalTeacher
from .batches.samples import Samples
from .batches.sources import Source


@dataclass(frozen=True)
class Corpus:
    samples: Samples
    #: The held-out sessions of each source that has any, shuffled.
    held_out: dict[str, Dataset]
    language: str
    #: A hash of the sessions, and of which are held out.
    digest: str


class Materials:
    def __init__(self, asked: Recipe) -> None:
        self._asked = asked
        #: What the filters dropped.
        self.notes: list[str] = []
        self._lessons: Lessons | None = None
        self._corpus: Corpus | None = None
        self._read, self._load = cache(self._read_afresh), cache(self._load_afresh)

    def model(self, recipe: Recipe) -> tuple[PlatoKForCausalLM, PreTrainedTokenizerBase]:
        model, tokenizer = self._load(recipe.base)
        if recipe.persona:
            set_persona(model, tokenizer, recipe.persona)
        if recipe.turn_embeddings is False:
            model.model.role_embeddings.requires_grad_(False)
            model.model.type_embeddings.requires_grad_(False)
        return model, tokenizer

    def put_model_away(self) -> None:
        """Make room for another. It is loaded again when next asked for."""
        self._load.cache_clear()
        release_memory()

    def sessions(self, source: SourceRecipe) -> dict[str, Dataset]:
        """A source in each of its styles that gives sessions. It is an error if none does."""
        read: dict[str, Any] = {style: self._read(tuple(source.paths), style)[0] for style in source.styles}
        if found := {style: sessions for style, sessions in read.items() if isinstance(sessions, Dataset)}:
            return found
        raise read[source.styles[-1]]

    def share_of_speech(self, paths: list[str]) -> float:
        """How much of the books' text is speech."""
        return self._read(tuple(paths), "speech")[1]

    def language(self, recipe: Recipe) -> str:
        first = recipe.all_sources()[0]
        parts = (
            [read_prose(first.paths, **self._reading_options())] if first.is_written else self.sessions(first).values()
        )
        codes = Counter(code for part in parts for code in part[:: len(part) // 1000 + 1]["language"])
        return codes.most_common(1)[0][0]

    @property
    def teacher(self) -> str | None:
        return self._lessons.teacher if self._lessons else None

    def lessons(self, recipe: Recipe, paths: list[str]) -> Lessons:
        options = recipe.model_dump(include={"topic", "character", "persona", "teacher_url"}) | self._reading_options()
        teacher = None if recipe.teacher == NO_TEACHER else recipe.teacher
        seed = recipe.training.get("seed", 0)
        if teacher and Path(teacher).is_file() and not recipe.teacher_url:
            self._lessons = read_lessons(teacher)
        else:
            self.put_model_away()
            self._lessons = synthesize(paths, teacher=teacher, count=recipe.lessons, seed=seed, **options)
        return self._lessons

    def character(self, recipe: Recipe) -> str:
        """The full name of the character, as the sessions have it."""
        [sessions, *_] = self.sessions(recipe.all_sources()[0]).values()
        return sessions[0]["metadata"]["character"]

    def _write(self, recipe: Recipe, source: SourceRecipe) -> Dataset:
        """Conversations by the teacher, or the base's own answers."""
        if source.styles == ["replay"]:
            self.put_model_away()
            base, seed = LocalTeacher(str(recipe.base)), recipe.training.get("seed", 0)
            facts_only = bool(recipe.character or (self._lessons and self._lessons.has_small_talk))
            return Dataset.from_list(replay(base, self.language(recipe), seed, facts_only=facts_only))
        at_hand = self._lessons if source.paths == recipe.fiction else None
        lessons = at_hand or self.lessons(recipe, source.paths)
        self.notes.append(str(lessons))
        return Dataset.from_list(lessons.sessions)

    def gather(self, recipe: Recipe) -> Corpus:
        """Hold out part of each source, and tokenise the rest."""
        if self._corpus is None:
            sources, digest = recipe.all_sources(), xxhash.xxh3_64()
            parts = [
                self._write(recipe, source) if source.is_written else _joined(*self.sessions(source).values())
                for source in sources
            ]
            splits = hold_out(parts, recipe.validation_share)
            for part in (part for split in splits for part in split):
                for batch in part.select_columns("turns").with_format("arrow").iter(10_000):
                    digest.update(
                        "\0".join(batch["turns"].combine_chunks().flatten().field("text").to_pylist()).encode()
                    )
            model, tokenizer = self.model(recipe)
            named = list(zip(sources, splits, strict=True))
            trained = [_to_train(recipe, each, kept) for each, (kept, _) in named]
            self._corpus = Corpus(
                Samples(trained, ChatEncoder(tokenizer, model.config), max_length=recipe.max_length),
                {each.name: held.shuffle(seed=0) for each, (_, held) in named if len(held)},
                self.language(recipe),
                digest.hexdigest(),
            )
        return self._corpus

    def fingerprints(self, recipe: Recipe, corpus: Corpus, processes: int) -> dict[str, str]:
        """What must not change under a run, though its recipe does not."""
        rows = recipe.training["per_device_train_batch_size"] * recipe.training["gradient_accumulation_steps"]
        return {
            "books or dialogue": corpus.digest,
            "base model": str(revision_of(str(recipe.base))),
            "rows in an update": str(rows * processes),
        }

    def _load_afresh(self, base: str) -> tuple[PlatoKForCausalLM, PreTrainedTokenizerBase]:
        asked = self._asked
        keeps_context = isinstance(load_config(base), PlatoKConfig) and not asked.plain
        release_memory()  # A teacher's.
        model, tokenizer = load_model(base, context=asked.context or (None if keeps_context else "causal"))
        for embeddings in (model.model.role_embeddings, model.model.type_embeddings) if asked.plain else ():
            if embeddings.requires_grad_(False).weight.any():
                raise InputError(f"{base} has trained role embeddings, which --plain would lose. Start from its base.")
        return model, tokenizer

    def _reading_options(self) -> dict[str, Any]:
        columns = {f"{name}_column": column for name, column in self._asked.columns.items()}
        return columns | self._asked.model_dump(include={"exclude", "encoding", "keep_slurs"})

    def _read_afresh(self, paths: tuple[str, ...], style: Style) -> tuple[Dataset | InputError, float]:
        """The sessions, or why there are none, and about what share of the text they held before any was selected."""
        asked, options = self._asked, self._reading_options()
        if style != "dialogue":
            selection = {"topic", "keep"} if asked.topic and asked.keep < 1 else set()
            options |= asked.model_dump(include={"min_words", "max_turns", *selection})
        if asked.character and style == ("speech" if asked.fiction else "dialogue"):
            options["character"] = asked.character
        try:
            sessions, reports = load_with_reports(paths, style, num_proc=processes_for(paths), **options)
        except InputError as error:
            return error, 0
        if dropped := sum((Counter(report.dropped) for report in reports), Counter()):
            self.notes.append(f"Left out of the {style}: {', '.join(f'{n:,} {why}' for why, n in dropped.items())}")
        size, kept = sum(report.size for report in reports), sum(report.kept for report in reports)
        return sessions, kept / options.get("keep", 1) / max(size, 1)


def _to_train(recipe: Recipe, source: SourceRecipe, sessions: Dataset) -> Source:
    return Source(
        source.name,
        sessions,
        weight=source.weight,
        # The base's own answers are cut to a few sentences, and their ends would make every reply curt.
        learns_stop=source.styles != ["replay"],
        # A short book's few paragraphs on the topic would be learnt by heart.
        repeats=not (recipe.is_taught and source.name == "narration"),
        **source.targets(),
    )


def _joined(first: Dataset, *others: Dataset) -> Dataset:
    """Stored sessions pass through under every style, and must count once."""
    parts, seen = [first], {*zip(first["id"], first["style"], strict=True)} if others else set()
    for part in others:
        keys = list(zip(part["id"], part["style"], strict=True))
        parts.append(part.select(np.flatnonzero([key not in seen for key in keys])))
        seen.update(keys)
    return concatenate_datasets(parts)
