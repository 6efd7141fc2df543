"""The `datasets` builder behind `load_dataset("plato_fiction", ...)` and `load_sessions`."""

import inspect
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import xxhash
from datasets.builder import Key
from datasets.exceptions import DatasetGenerationError

from ..errors import InputError
from ..sessions import Style
from ..support.files import read_rows, staged, write_rows
from .files.finding import Paths, find_inputs
from .options import Options
from .output.arrow import SESSIONS, to_tables, with_metadata
from .output.summary import FileReport
from .pipeline import Conversion, gives_metadata, log_warnings

_LIBRARY_ARGUMENTS = inspect.signature(datasets.DatasetBuilder).parameters.keys()


def load_sessions(
    paths: Paths,
    style: Style | None = None,
    *,
    num_proc: int | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> datasets.Dataset:
    """Convert books or a dialogue corpus into sessions, in reading order. The result is cached.

    Args:
        paths: One or many files, folders, globs, URLs or names of Hub datasets.
        style: "narration" (the default), "speech" (the default with a `character`) or "dialogue". Files of stored
            sessions pass through under any style.
        num_proc: How many processes convert. The rows do not depend on it.
        cache_dir: Where the result is kept, if not in the cache of `datasets`.
        **options: The fields of `Options`, such as `min_words`, `max_turns`, `character`, `topic` and `exclude`.

    Raises:
        InputError: A path is missing, an option is wrong, or no file gave a session. A file that is skipped while
            others are read is logged as a warning.
    """
    return load_with_reports(paths, style, num_proc=num_proc, cache_dir=cache_dir, **options)[0]


def load_with_reports(
    paths: Paths, style: Style | None = None, *, num_proc: int | None = None, **options: Any
) -> tuple[datasets.Dataset, list[FileReport]]:
    """`load_sessions`, and what became of each file. The reports are cached with the rows."""
    builder = PlatoFiction(config_name=style, data_files={"train": paths}, **options)
    builder.download_and_prepare(num_proc=num_proc)
    return builder.as_dataset(split="train"), builder.reports("train")


class PlatoFiction(datasets.ArrowBasedBuilder):
    """The name of the configuration is the style; other keywords are the fields of `Options`."""

    def __init__(
        self,
        *,
        config_name: str | None = None,
        data_files: Paths | Mapping[str, Paths] | None = None,
        data_dir: str | None = None,
        **keywords: Any,
    ) -> None:
        library = {name: keywords.pop(name) for name in keywords.keys() & _LIBRARY_ARGUMENTS}
        self.options = Options.from_keywords(**{"style": config_name, **keywords})
        if data_files is None:
            if data_dir is None:
                raise InputError("name the books with data_files or data_dir")
            data_files, data_dir = data_dir, None
        splits = data_files if isinstance(data_files, Mapping) else {"train": data_files}
        self.inputs = {str(split): find_inputs(paths, data_dir) for split, paths in splits.items()}
        self.num_proc: int | None = None
        library |= {"dataset_name": "plato_fiction", "hash": self._cache_key()}
        super().__init__(config_name=self.options.style, **library)

    def _cache_key(self) -> str:
        """datasets would go by the files' times and the options passed. We go by all that decides the rows."""
        options = asdict(self.options)
        if self.options.exclude:
            options["exclude"] = Path(self.options.exclude).read_bytes().hex()
        files = {split: [(each.name, each.version()) for each in inputs] for split, inputs in self.inputs.items()}
        return xxhash.xxh3_64_hexdigest(json.dumps([_code_version(), options, files]).encode())

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(features=datasets.Features.from_arrow_schema(SESSIONS))

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        # Each split is one shard: a shard that was read by itself could not know another's duplicates.
        streaming = isinstance(dl_manager, datasets.StreamingDownloadManager)
        if any(gives_metadata(inputs, self.options, streaming=streaming) for inputs in self.inputs.values()):
            self.info.features = datasets.Features.from_arrow_schema(with_metadata(SESSIONS))
        return [datasets.SplitGenerator(split, {"split": split, "streaming": streaming}) for split in self.inputs]

    def _generate_tables(self, split: str, streaming: bool) -> Iterator[tuple[Key, pa.Table]]:
        conversion = Conversion(self.inputs[split], self.options, num_proc=self.num_proc, streaming=streaming)
        for number, table in enumerate(to_tables(conversion, self.info.features.arrow_schema)):
            yield Key(0, number), table
        if streaming:
            log_warnings(conversion.reports.values())
        else:
            with staged(self._reports_file(split)) as file:
                write_rows(file, map(asdict, conversion.reports.values()))

    def download_and_prepare(self, *args: Any, num_proc: int | None = None, **kwargs: Any) -> None:
        self.num_proc = num_proc  # datasets would give each process a shard, and there is only one
        if not all(self._reports_file(split).exists() for split in self.inputs):
            kwargs["download_mode"] = datasets.DownloadMode.REUSE_CACHE_IF_EXISTS
        try:
            super().download_and_prepare(*args, **kwargs)
        except DatasetGenerationError as error:
            if isinstance(error.__cause__, InputError | OSError):
                raise error.__cause__ from None
            raise
        log_warnings(report for split in self.inputs for report in self.reports(split))

    def reports(self, split: str) -> list[FileReport]:
        return [FileReport(**row) for row in read_rows(self._reports_file(split))]

    def _reports_file(self, split: str) -> Path:
        # Next to the rows' folder, which has another name until it is complete.
        return Path(f"{self.cache_dir}-{split}.jsonl")


@cache
def _code_version() -> list[str]:
    here = Path(__file__).parent
    files = [*here.rglob("*.py"), *here.rglob("*.b64"), *here.parent.glob("text/*.py"), here.parent / "sessions.py"]
    libraries = ("chardet", "lxml", "markdown-it-py", "pysubs2", "rensa", "sentencex")
    return [*(xxhash.xxh3_64_hexdigest(file.read_bytes()) for file in sorted(files)), *map(version, libraries)]
