"""The zip of XML files that both EPUB and DOCX are."""

import io
import unicodedata

from lxml import etree

from ...errors import InputError
from ..files import archives


class Package:
    def __init__(self, data: bytes, kind: str) -> None:
        self.kind = kind
        if not data.startswith(b"PK"):
            locked = data.startswith(b"\xd0\xcf\x11\xe0")  # Word's container for encrypted and for .doc files
            raise InputError(
                "locked with a password, or an old .doc file" if locked else f"a corrupt {kind} (not a zip)"
            )
        self._archive = archives.open_zip(io.BytesIO(data))
        self._allowance = archives.Allowance(len(data), most=archives.MAX_SIZE)
        self._members = {_key(archives.member_name(member)): member for member in self._archive.infolist()}

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._members

    def read(self, name: str) -> bytes:
        if name not in self:
            raise InputError(f"a corrupt {self.kind} ({name} is missing)")
        member = self._members[_key(name)]
        self._allowance.spend(member.file_size)
        with archives.open_member(self._archive, member) as file:
            return file.read(member.file_size + 1)

    def xml(self, name: str) -> etree._Element:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False, remove_comments=True)
        try:
            return etree.fromstring(self.read(name).lstrip(), parser)
        except etree.XMLSyntaxError as error:
            raise InputError(f"a corrupt {self.kind} ({name}: {error.msg})") from None


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
