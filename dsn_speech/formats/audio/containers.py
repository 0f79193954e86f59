"""What a file's bytes hold, against what its headers promise.

Decoders trust headers. Without complaint they read a file that was cut short, stop at the size
that a crashed recorder last wrote, and skip all but the first of several files joined with `cat`.
So the container is walked here first, and each decoder gets one whole part of it.
"""

import mmap
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from dsn_speech.core.errors import DsnError

ByteOrder = Literal["little", "big"]

_PCM_START = re.compile(
    rb"(?:RIFF|RIFX|RF64|BW64)....WAVE|FORM....AIF[FC]|riff\x2e\x91\xcf\x11|caff\0\x01\0\0"
    rb"|\.snd\0\0|NIST_1A\n",
    re.DOTALL,
)
_FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_OGG_START = re.compile(rb"OggS\0\x02")
_MATROSKA_START = re.compile(rb"\x1a\x45\xdf\xa3.{0,40}\x42\x82.{1,8}(?:webm|matroska)", re.DOTALL)
_MP4_START = re.compile(rb"\0...(?:ftyp|moov|mdat|wide)", re.DOTALL)
_FTYP = re.compile(rb"\0\0\0.ftyp", re.DOTALL)
_AVI_START = re.compile(rb"RIFF....AVI ", re.DOTALL)
_ASF_START = re.compile(rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11")
_ASF_PROPERTIES = b"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11"
_ID3 = re.compile(rb"ID3[\x02-\x04]\0.([\0-\x7f]{4})", re.DOTALL)
_MP3_START = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef]")
# An encoder's first frame holds no sound, but the number of frames that follow.
_MP3_COUNT = re.compile(
    rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]....\0{7,32}"
    rb"(?:(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f]|VBRI.{10})(....)",
    re.DOTALL,
)
_OTHER_START = re.compile(rb"#!AMR|wvpk|FLV\x01|\xff[\xf1\xf9\xf5\xfd]|\x0b\x77|\x47\x40[\0\x11]")
_TAG = re.compile(rb"\0?(?:ID3|TAG|APETAGEX|LIST|bext|iXML)")
_CHUNK = re.compile(rb"\0?[A-Za-z_][\w ]{3}")

# A recorder that cannot seek back writes a size near one of these, in place of the true one.
_PLACEHOLDERS = (0x7F000000, 1 << 31, 1 << 32, 1 << 63, 1 << 64)
# Fewer bytes than this after the samples are padding, not more samples.
_PADDING = 1024


@dataclass(frozen=True)
class Part:
    """Bytes [start, stop) of a file, which a decoder can take as a file of their own.

    Attributes:
        kind: "pcm", "flac" or "ogg" if libsndfile may be tried first; "mp3"; "container" for
            any other that is known; "unknown".
        unfinished: Where the samples lie, if the header does not cover them all.
        promised: How many frames an MP3 must have.
    """

    start: int
    stop: int
    kind: str
    unfinished: range | None = None
    promised: int = 0


def cut_short(path: Path | None) -> DsnError:
    return DsnError("is cut short or damaged. Copy or export it again.", path)


def looks_like_audio(head: bytes) -> bool:
    """Whether a file's first bytes are those of a container that may hold sound."""
    starts = (
        _PCM_START,
        _FLAC_START,
        _OGG_START,
        _MATROSKA_START,
        _MP4_START,
        _AVI_START,
        _ASF_START,
        _ID3,
        _MP3_START,
        _OTHER_START,
    )
    return any(start.match(head) for start in starts)


class Version(NamedTuple):
    """Changes whenever its file does, so that what is known of a file can be kept."""

    inode: int
    size: int
    modified: int
    changed: int


def version_of(path: Path) -> Version:
    """Refuses what is not a file with something in it."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise DsnError("no such file. Check the path.", path) from None
    if stat.S_ISDIR(status.st_mode):
        raise DsnError("is a folder. Give one recording.", path)
    if not stat.S_ISREG(status.st_mode):
        raise DsnError("is a pipe or a device. Save its audio to a file first.", path)
    if not status.st_size:
        raise DsnError("holds no samples. Record or export it again.", path)
    return Version(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def find_parts(path: Path) -> tuple[Part, ...]:
    """The files that were joined into this one: usually just itself. A cut one is refused."""
    return _parts(path, version_of(path))


@lru_cache(maxsize=4096)
def _parts(path: Path, version: Version) -> tuple[Part, ...]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        walker = _Walker(data, path)
        parts = [walker.part_at(0)]
        while parts[-1].stop < len(data):
            parts.append(walker.part_at(parts[-1].stop))
    return tuple(parts)


class _Walker:
    """Each container's method takes the place where a part starts, and returns that part."""

    def __init__(self, data: mmap.mmap, path: Path):
        self.data = data
        self.path = path
        # Where each pattern's last search began, and what it found. Without this, every one of
        # many joined parts would search to the end of the file for each kind that is absent.
        self._searched: dict[re.Pattern[bytes], tuple[int, int]] = {}

    def part_at(self, start: int) -> Part:
        start = self._past_tags(start)
        for pattern, read in (
            (_PCM_START, self._pcm),
            (_FLAC_START, self._flac),
            (_OGG_START, self._ogg),
            (_MP3_START, self._mp3),
            (_MP4_START, self._mp4),
            (_MATROSKA_START, self._matroska),
            (_AVI_START, self._avi),
            (_ASF_START, self._asf),
        ):
            if pattern.match(self.data, start):
                return read(start)
        return Part(start, len(self.data), "unknown")

    def _number(self, place: int, size: int, order: ByteOrder = "big") -> int:
        return int.from_bytes(self.data[place : place + size], order)

    def _next(self, pattern: re.Pattern[bytes], place: int) -> int:
        began, found = self._searched.get(pattern, (0, -1))
        if not began <= place <= found:
            match = pattern.search(self.data, place)
            found = match.start() if match else len(self.data)
            self._searched[pattern] = place, found
        return found

    def _next_file(self, place: int) -> int:
        """Where the next joined file begins, of any kind whose start is unmistakable."""
        starts = (_PCM_START, _FLAC_START, _OGG_START, _MATROSKA_START, _FTYP, _MP3_COUNT)
        stop = min(self._next(pattern, place) for pattern in starts)
        for tag in _ID3.finditer(self.data, place, stop):
            if (end := self._past_tags(tag.start())) >= stop or _MP3_START.match(self.data, end):
                return tag.start() if end < len(self.data) else stop
        return stop

    def _require(self, end: int) -> None:
        if end > len(self.data):
            raise cut_short(self.path)

    def _past_tags(self, place: int) -> int:
        while tag := _ID3.match(self.data, place):
            size = sum(byte << 7 * n for n, byte in enumerate(reversed(tag[1])))
            place = min(tag.end() + size, len(self.data))
            while self.data[place : place + 2] == b"\0\0":  # Taggers pad beyond their size.
                place += 2
            if self.data[place : place + 1] == b"\0":
                place += 1
        return place

    def _pcm(self, start: int) -> Part:
        first, size = self._samples_in_header(start)
        self._require(first)
        if first + size > len(self.data) and any(abs(size - p) < 1 << 17 for p in _PLACEHOLDERS):
            size = 0
        self._require(first + size)
        stop = self._next_file(first + size) if size else self._next(_PCM_START, first)
        if (size and stop - first - size < _PADDING) or self._is_metadata(first + size, stop):
            return Part(start, stop, "pcm")
        # GStreamer appends its tags even when it cannot go back to the header.
        tags = self.data.rfind(b"LIST", max(first, stop - 4096), stop)
        ends_in_tags = tags > 0 and tags + 8 + self._number(tags + 4, 4, "little") == stop
        return Part(start, stop, "pcm", unfinished=range(first, tags if ends_in_tags else stop))

    def _is_metadata(self, place: int, stop: int) -> bool:
        if _TAG.match(self.data, place):
            return True
        if chunk := _CHUNK.match(self.data, place):
            size = min(self._number(chunk.end(), 4, "little"), self._number(chunk.end(), 4))
            return chunk.end() + 4 + size <= stop
        return stop - place <= 1 << 16 and not self.data[place:stop].strip(b"\0")

    def _samples_in_header(self, start: int) -> tuple[int, int]:
        """Where the samples begin, and how many bytes of them the header announces."""
        magic = self.data[start : start + 4]
        if magic == b"NIST":
            return self._sphere_samples(start)
        if magic == b".snd":
            return start + max(24, self._number(start + 4, 4)), self._number(start + 8, 4)
        if magic == b"riff":
            return self._wave64_samples(start)
        if magic == b"caff":
            place, size = self._chunk(b"data", start + 8, "big", size_bytes=8, padded=False)
            return place + 4, max(size - 4, 0)
        if magic == b"FORM":
            place, size = self._chunk(b"SSND", start + 12, "big")
            lead = 8 + self._number(place, 4)
            return place + lead, max(size - lead, 0)
        place, size = self._chunk(b"data", start + 12, "big" if magic == b"RIFX" else "little")
        return place, self._number(start + 28, 8, "little") if magic.endswith(b"64") else size

    def _chunk(
        self, name: bytes, place: int, order: ByteOrder, size_bytes: int = 4, padded: bool = True
    ) -> tuple[int, int]:
        """The place and size of the named chunk's content, walking on from the chunk at `place`."""
        while True:
            content = place + 4 + size_bytes
            self._require(content)
            size = self._number(place + 4, size_bytes, order)
            if self.data[place : place + 4] == name:
                return content, size
            if not _CHUNK.match(self.data, place):
                raise cut_short(self.path)
            place = content + size
            if padded and size % 2 and not self.data[place : place + 1].isalpha():
                place += 1

    def _wave64_samples(self, start: int) -> tuple[int, int]:
        place = start + 40
        while self.data[place : place + 4] != b"data":
            size = self._number(place + 16, 8, "little")
            if size < 24 or place + size > len(self.data):
                raise cut_short(self.path)
            place += size + -size % 8  # Chunks are padded to eight bytes.
        # Its chunks are named by GUIDs, so only the outer size tells them from samples.
        size = self._number(place + 16, 8, "little") - 24
        whole = start + self._number(start + 16, 8, "little")
        return place + 24, max(size, whole - place - 24 if whole <= len(self.data) else 0, 0)

    def _sphere_samples(self, start: int) -> tuple[int, int]:
        stated = self.data[start + 8 : start + 15].strip()
        length = max(int(stated), 16) if stated.isdigit() else 1024
        header = self.data[start : start + length]
        if b"embedded-short" in header:
            raise DsnError(
                "is SPHERE compressed with shorten, which is not read. "
                "Convert it with: sph2pipe -f wav IN.sph OUT.wav",
                self.path,
            )
        size = 1
        for name in (b"sample_count", b"channel_count", b"sample_n_bytes"):
            match = re.search(name + rb" -\w+ (\d{1,18})", header)
            size *= int(match[1]) if match else 0
        return start + length, size

    def _flac(self, start: int) -> Part:
        """libsndfile notices a cut, but cannot read a stream that does not state its length."""
        samples = self._number(start + 21, 5) & (1 << 36) - 1
        stop = self._next(_FLAC_START, start + 4)
        return Part(start, stop, "flac" if samples else "container")

    def _ogg(self, start: int) -> Part:
        """One link of a chain. Several opening pages in a row are the streams of a video."""
        place = start
        streams = 0
        while _OGG_START.match(self.data, place):
            place = self._ogg_page_end(place)
            streams += 1
        stop = self._next(_OGG_START, place)
        if (end := self._ogg_page_end(self.data.rfind(b"OggS\0", start, stop))) > stop:
            raise cut_short(self.path)
        return Part(start, self._next_file(end), "ogg" if streams == 1 else "container")

    def _ogg_page_end(self, place: int) -> int:
        sizes = place + 27
        count = self._number(place + 26, 1)
        return sizes + count + sum(self.data[sizes : sizes + count])

    def _mp3(self, start: int) -> Part:
        count = _MP3_COUNT.match(self.data, start)
        # Some encoders count their first frame, and some players drop the last.
        promised = int.from_bytes(count[1]) - 2 if count else 0
        return Part(start, self._next_file(start + 4), "mp3", promised=promised)

    def _mp4(self, start: int) -> Part:
        end = start + 8
        for place, name, end in self._mp4_boxes(start):
            if name == b"ftyp" and place > start:
                return Part(start, place, "container")
            self._require(end)
        return Part(start, self._next_file(end), "container")

    def _mp4_boxes(self, place: int) -> Iterator[tuple[int, bytes, int]]:
        while (name := self.data[place + 4 : place + 8]).isalpha() and len(name) == 4:
            size = self._number(place, 4)
            if size == 1:
                size = self._number(place + 8, 8)
            if size < 8:  # It runs to the end of the file.
                size = len(self.data) - place
            yield place, name, place + size
            place += size

    def _matroska(self, start: int) -> Part:
        header, size = self._ebml_size(start + 4)
        content, size = self._ebml_size(header + size + 4)
        self._require(content + size)
        stop = self._next_file(content + size) if size else self._next(_MATROSKA_START, content)
        return Part(start, stop, "container")

    def _ebml_size(self, place: int) -> tuple[int, int]:
        """The place after a size field, and its value: 0 for a live stream's "unknown"."""
        length = 9 - self._number(place, 1).bit_length()
        unknown = (1 << 7 * length) - 1
        size = self._number(place, length) & unknown
        return place + length, 0 if size == unknown else size

    def _avi(self, start: int) -> Part:
        size = self._number(start + 4, 4, "little")
        self._require(start + (0 if size == 0xFFFFFFFF else size))
        return Part(start, self._next(_AVI_START, start + 12), "container")

    def _asf(self, start: int) -> Part:
        if (properties := self.data.find(_ASF_PROPERTIES, start)) > 0:
            self._require(start + self._number(properties + 40, 8, "little"))
        return Part(start, self._next(_ASF_START, start + 16), "container")
