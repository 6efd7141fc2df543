"""Input that is not on this machine: Hub datasets, and files at URLs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ...errors import InputError

_NAME = re.compile(r"(?P<owner>\w[\w.-]*)/\w[\w.-]*(?::[\w.-]+)?", re.ASCII)
_FILE = re.compile(r"\.(?:txt|md|x?html?|epub|docx|pdf|fountain|srt|vtt|gz|zip|jsonl?|[ct]sv|parquet)$", re.I)


def is_dataset_name(path: str) -> bool:
    """Whether this looks like `owner/name` or `owner/name:config`, and not like a mistyped local path."""
    match = _NAME.fullmatch(path)
    return bool(match and not _FILE.search(path) and not Path(match["owner"]).exists())


@contextmanager
def _reaching(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub's client and each file system have their own kinds
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{name}: no such file or folder, and it cannot be read from the network: {cause}") from error


def _builder(name: str) -> Any:
    import datasets

    repository, _, config = name.partition(":")
    with _reaching(name):
        return datasets.load_dataset_builder(repository, config or None)


def dataset_version(name: str) -> str:
    # The folder is named after the commit, and is also found offline.
    return Path(_builder(name).cache_dir).name


def open_dataset(name: str, *, streaming: bool) -> dict[str, Any]:
    """The splits of a Hub dataset."""
    builder = _builder(name)
    with _reaching(name):
        if streaming:
            return builder.as_streaming_dataset()
        builder.download_and_prepare()
        return builder.as_dataset()


def find_urls(pattern: str) -> list[str]:
    from datasets.data_files import resolve_pattern

    with _reaching(pattern):
        return resolve_pattern(pattern, base_path="")


def url_version(url: str) -> str:
    from datasets.data_files import DataFilesList

    with _reaching(url):
        return str(DataFilesList.from_patterns([url]).origin_metadata)


def open_url(url: str) -> IO[bytes]:
    from datasets import DownloadManager

    # Archives and Parquet need to seek, which not every server allows.
    with _reaching(url):
        return Path(DownloadManager().download(url)).open("rb")
