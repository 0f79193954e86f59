"""Decoding against soundfile, --fill on ten times the files, and training on 2,000 labels."""

import shutil
import sys
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import soundfile
from measuring import best_seconds, command

from dsn_speech.core.records import Segment, Source
from dsn_speech.corpora.reading import DEMO
from dsn_speech.formats import audio
from dsn_speech.formats.textgrid import TextGrid, interval_tier, write_textgrid

RATE = 16000
OURS = (sys.executable, "-m", "dsn_speech")


def decode_ours(path: Path) -> None:
    path.touch()  # So that nothing known of the file is reused.
    for _ in audio.Reader(Source(path)):
        pass


def decode_peer(path: Path) -> None:
    for block in soundfile.blocks(path, 1 << 19, dtype="float32", always_2d=True):
        block @ np.full(block.shape[1], 1 / block.shape[1], np.float32)


def decoding(folder: Path, speech: np.ndarray) -> None:
    mono = np.resize(speech, 1200 * RATE)
    for channels, samples in (("mono", mono), ("stereo", np.stack([mono, mono / 2], axis=1))):
        for suffix in ("wav", "flac"):
            soundfile.write(path := folder / f"long.{suffix}", samples, RATE)
            ours, peer = best_seconds([partial(decode_ours, path), partial(decode_peer, path)], 9)
            print(f"{channels} {suffix}: {ours:.2f} s, soundfile {peer:.2f} s = {ours / peer:.2f}x")


def filling(folder: Path, speech: np.ndarray) -> None:
    grid = TextGrid(0, 1, (interval_tier("phones", [Segment(0, 0.3, "sil")], 0, 1),))
    seconds = []
    for files in (500, 5000):
        (corpus := folder / f"fill{files}").mkdir()
        for number in range(files):
            soundfile.write(corpus / f"{number}.wav", speech[7 * number :][:RATE], RATE)
            (corpus / f"{number}.TextGrid").write_text(write_textgrid(grid))
        job = command(*OURS, "classify", corpus, "--fill", "--out", f"{corpus}-out", "--overwrite")
        seconds += best_seconds([job], 2)
    print(f"--fill: {seconds[0]:.1f} s and {seconds[1]:.1f} s = {seconds[1] / seconds[0]:.1f}x")


def many_labels(folder: Path) -> None:
    seconds = []
    for labels in (50, 2000):
        corpus = shutil.copytree(DEMO, folder / f"labels{labels}")
        numbers = count()
        for path in sorted(corpus.rglob("*.phn")):
            times = (line.rsplit(maxsplit=1)[0] for line in path.read_text().splitlines())
            path.write_text("".join(f"{own} w{next(numbers) % labels}\n" for own in times))
        words = ("--out", f"{corpus}-out", "--set", "model.blocks=1")
        seconds += best_seconds([command(*OURS, "train", corpus, *words)], 1)
    print(f"train: {seconds[0]:.0f} s and {seconds[1]:.0f} s = {seconds[1] / seconds[0]:.1f}x")


def main() -> None:
    speech = audio.read_samples(Source(DEMO / "train/nsh/ru_0001.opus"), RATE)
    with tempfile.TemporaryDirectory() as folder:
        decoding(Path(folder), speech)
        filling(Path(folder), speech)
        many_labels(Path(folder))


if __name__ == "__main__":
    main()
