"""What a keyword model needs to know of other speech and sound, for each front end that has it.

A file holds frozen blocks and, coarsely rounded, the rows that they pass up for hours of sound.
It holds no audio. data_prep/build_keywords.py writes it.
"""

import re
import zlib
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.settings import FeatureSettings
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.frontends.kinds import is_pretrained
from dsn_speech.model.container import Packed, read_packed, write_packed
from dsn_speech.model.file import validated
from dsn_speech.networks.block import Block
from dsn_speech.networks.packing import BlockDescription, pack_blocks, unpack_blocks

FOLDER = Path(__file__).parents[3] / "data" / "keywords"
ON_MFCCS = "mfcc"
ON_ENCODER = "whisper-base"
# Standardised rows are rounded to multiples of this. Finer steps found no more keywords.
_ROUNDING = 1.0
# Peaks that are nearer than this are one event.
NEAR_ROWS = 5
_HELD_OUT_ROWS = 500


@dataclass(frozen=True)
class _Description:
    features: FeatureSettings
    pretrained_digest: str
    network: tuple[BlockDescription, ...]
    phones: tuple[str, ...]
    words: str


@dataclass(frozen=True)
class Shipped:
    """Sentences, other sounds, and last words that are said alone, all end to end.

    Attributes:
        features, pretrained_digest: Those of the front end.
        phones: The labels of the blocks' own readout, if they have one.
        mean, scale: How the rows are standardised.
        packed_rows: Those, from `pack_rows`.
        running: How many rows come before the words that are said alone.
        words: Each word that is said, in lower case, with a space between two.
        spans: (words, 2): the row of each one's start and end.
    """

    features: FeatureSettings
    pretrained_digest: str
    blocks: tuple[Block, ...]
    phones: tuple[str, ...]
    mean: Tensor
    scale: Tensor
    packed_rows: np.ndarray
    running: int
    words: str
    spans: np.ndarray

    @cached_property
    def _rounded_rows(self) -> np.ndarray:
        return np.frombuffer(zlib.decompress(self.packed_rows.tobytes()), np.int8)

    def rows(self) -> Tensor:
        by_value = self._rounded_rows.reshape(len(self.mean), -1)
        return torch.from_numpy(by_value.T.astype(np.float32, order="C")).mul_(_ROUNDING)

    @property
    def length(self) -> int:
        return len(self._rounded_rows) // len(self.mean)

    def like_speech(self, rows: Tensor) -> Tensor:
        """Which of some other standardised `rows` lie nearer to our speech than to the rest."""
        own, is_speech = self.rows(), self.is_speech()
        centres = torch.stack([own[is_speech].mean(dim=0), own[~is_speech].mean(dim=0)])
        return torch.cdist(rows, centres).argmin(dim=1) == 0

    def is_speech(self) -> Tensor:
        rows = self.length
        starts, ends = (
            np.bincount(own, minlength=rows + 1) for own in (self.spans[:, 0], self.spans[:, 1] + 1)
        )
        return torch.from_numpy((starts - ends).cumsum()[:rows] > 0)

    def is_held_out(self) -> Tensor:
        """Every other stretch. A hidden layer is kept from these, to count its false alarms."""
        return torch.arange(self.length) // _HELD_OUT_ROWS % 2 == 1

    def is_near(self, label: str) -> Tensor:
        """Which rows are so near the end of a class's name that finding it there is no fault."""
        near = self.ends_of(label)[:, None] + np.arange(-NEAR_ROWS, NEAR_ROWS + 1)
        is_near = torch.zeros(self.length, dtype=torch.bool)
        is_near[near.clip(0, self.length - 1)] = True
        return is_near

    def ends_of(self, label: str) -> np.ndarray:
        """The rows where the words of a class's name end, as in `lights_on`, if they are said."""
        wanted = re.findall(r"(?:[^\W_]|')+", label.lower())
        said = self._said
        last = np.arange(len(wanted) - 1, len(said)) if wanted else np.arange(0)
        for back, word in enumerate(reversed(wanted)):
            last = last[said[last - back] == word]
        return self.spans[last, 1]

    @cached_property
    def _said(self) -> np.ndarray:
        return np.array(self.words.split(" "))

    def suits(self, front_end: FrontEnd) -> bool:
        """Wherever an encoder's weights came from, and in whatever precision it runs."""
        settings = replace(
            front_end.settings, encoder=self.features.encoder, encoder_precision="auto"
        )
        return (settings, front_end.pretrained_digest) == (self.features, self.pretrained_digest)


@cache
def read_shipped(name: str) -> Shipped:
    arrays, values = read_packed(FOLDER / f"{name}.safetensors")
    about = validated(_Description, values)
    return Shipped(
        about.features,
        about.pretrained_digest,
        unpack_blocks(about.network, "network", arrays),
        about.phones,
        torch.from_numpy(arrays["mean"]),
        torch.from_numpy(arrays["scale"]),
        arrays["rows"],
        int(arrays["running"].item()),
        about.words,
        arrays["spans"].astype(int),
    )


def shipped_for(settings: FeatureSettings) -> Shipped:
    """The one that might suit a front end with these settings."""
    return read_shipped(ON_ENCODER if is_pretrained(settings) else ON_MFCCS)


def write_shipped(name: str, shipped: Shipped) -> None:
    network, weights = pack_blocks(shipped.blocks, "network")
    arrays = {key: array.astype(np.float16) for key, array in weights.items()} | {
        "mean": shipped.mean.numpy(),
        "scale": shipped.scale.numpy(),
        "rows": shipped.packed_rows,
        "running": np.array([shipped.running]),
        "spans": shipped.spans.astype(np.int32),
    }
    about = {
        "features": asdict(shipped.features),
        "pretrained_digest": shipped.pretrained_digest,
        "network": network,
        "phones": shipped.phones,
        "words": shipped.words,
    }
    write_packed(FOLDER / f"{name}.safetensors", Packed(arrays, about))


def pack_rows(rows: Tensor) -> np.ndarray:
    """Standardised (rows, values), in about two bits a value."""
    by_value = (rows.T / _ROUNDING).round().clamp(-127, 127).to(torch.int8).contiguous().numpy()
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return np.frombuffer(packer.compress(by_value.tobytes()) + packer.flush(), np.uint8)
