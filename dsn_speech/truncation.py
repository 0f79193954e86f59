"""Telling that an audio file was cut short. libsndfile reads one without complaint."""

import re
import struct
from pathlib import Path

# What a recorder that could not seek back leaves in a WAV header, in place of the size.
_UNKNOWN_SIZE = 0x7FFFF000


def is_cut_short(path: Path, header: bytes) -> bool:
    return path.stat().st_size < _promised_bytes(header) or _ends_inside_ogg_page(path, header)


def _promised_bytes(header: bytes) -> int:
    """The size that a header announces."""
    if header.startswith(b"NIST_1A"):
        size = 1
        for name in (b"sample_count", b"channel_count", b"sample_n_bytes"):
            match = re.search(name + rb" -\w+ (\d{1,18})", header)
            size *= int(match[1]) if match else 0
        return size + 1024
    if header.startswith(b"FORM"):  # AIFF.
        return int.from_bytes(header[4:8], "big")
    if header.startswith(b"RF64"):
        return int.from_bytes(header[28:36], "little")
    if header[:4] in (b"RIFF", b"RIFX"):
        place = 12
        while place + 8 <= len(header):
            name, size = struct.unpack_from(
                "<4sI" if header[3:4] == b"F" else ">4sI", header, place
            )
            if name == b"data":
                return place + 8 + size if size < _UNKNOWN_SIZE else 0
            place += 8 + size + size % 2
    return 0


def _ends_inside_ogg_page(path: Path, header: bytes) -> bool:
    if not header.startswith(b"OggS"):
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - (1 << 16)))  # No page is longer.
        page = file.read().rpartition(b"OggS\0")[2]
    # The rest of a page's header is 21 bytes, a count, and that many sizes.
    return len(page) < 22 or len(page) < 22 + page[21] + sum(page[22 : 22 + page[21]])
