"""Turns a file into text, however it was saved."""

import codecs
import re

from meshgov.core.errors import Invalid, TooLarge
from meshgov.core.values import MAX_BYTES

# UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def decode(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise TooLarge("too-large", f"A document may hold at most {MAX_BYTES // 2**20} MB.")
    for encoding in encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        # Ctrl-Z is the end-of-file mark of old Windows tools.
        return _unfenced(text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n"))
    raise Invalid("not-text", "The file is not text in UTF-8, UTF-16 or Windows-1252.")


def _unfenced(text: str) -> str:
    """Copied from a chat or a web page with its code fence. The line breaks stay, and so do the lines' numbers."""
    return re.sub(r"^```\w* *$", "", text, flags=re.MULTILINE) if text.lstrip().startswith("```") else text


def encodings(data: bytes) -> list[str]:
    """Those that a file with these first bytes may be in, likeliest first."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return [encoding]
    if b"\x00" in data[:2]:
        return ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    return ["utf-8", "cp1252"]
