"""Unpacking .gz and .zip files in memory, within limits. Nothing is ever extracted to disk."""

import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from ...errors import InputError

MB = 1 << 20
#: The most that is read at once: a book, a JSON document, a row of a table, or an archive inside an archive.
MAX_SIZE = 256 * MB
#: Text packs to about a third. An archive that unpacks to more than this many times its size is refused.
MAX_RATIO = 100
#: ...unless it is this small when unpacked.
ALWAYS_UNPACKED = 16 * MB
MAX_DEPTH = 3
MAX_MEMBERS = 200_000


@contextmanager
def reading() -> Iterator[None]:
    """Give the many ways in which a file can be unreadable one type."""
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError) as error:
        raise InputError(f"a corrupt archive ({error})") from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror or error})") from None


def read_whole(file: IO[bytes]) -> bytes:
    check_size(size := size_of(file))
    return file.read(size + 1)  # with a bound, in case an archive lied about the size


def check_size(size: int) -> None:
    if size > MAX_SIZE:
        raise InputError(f"larger than the limit of {MAX_SIZE // MB} MB")


def size_of(file: IO[bytes]) -> int:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return size


class Allowance:
    """How much one file, with all the archives inside it, may still unpack to."""

    def __init__(self, packed_size: int, *, most: int | None = None) -> None:
        self.left, self.limit = max(ALWAYS_UNPACKED, packed_size * MAX_RATIO), f"{MAX_RATIO} times its size"
        if most is not None and most < self.left:
            self.left, self.limit = most, f"{most // MB} MB"

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise InputError(f"unpacks to more than the limit of {self.limit}")


def open_gzip(file: IO[bytes], allowance: Allowance) -> IO[bytes]:
    """Read it through once, so that a bomb or a truncated download is refused before any of it is used."""
    unpacked = gzip.GzipFile(fileobj=file, mode="rb")
    while chunk := unpacked.read(MB):
        allowance.spend(len(chunk))
    unpacked.seek(0)
    return unpacked  # type: ignore[return-value]


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file)
    except ValueError as error:
        raise zipfile.BadZipFile(error) from None
    if len(archive.filelist) > MAX_MEMBERS:
        raise InputError(f"holds more than the limit of {MAX_MEMBERS:,} files")
    return archive


def member_name(member: zipfile.ZipInfo) -> str:
    """A zip that does not declare its names to be UTF-8 has them in the encoding of the machine that made it."""
    if not member.flag_bits & 0x800:
        for encoding in ("utf-8", "cp932"):
            with suppress(UnicodeError):
                return member.filename.encode("cp437").decode(encoding)
    return member.filename


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise InputError("locked with a password")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile unpacks the others without a bound, whatever size the archive declares.
        raise InputError("packed with an unusual method; zip it again with the default one")
    try:
        return archive.open(member)
    except ValueError as error:
        raise zipfile.BadZipFile(error) from None
