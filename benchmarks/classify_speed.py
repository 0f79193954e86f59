"""Whole-process times of `classify`: against PocketSphinx, at start-up, and on long files."""

import sys
import tempfile
from itertools import cycle
from pathlib import Path

import soundfile
from measuring import best_seconds, command, data_root, seconds_and_megabytes


def long_file(path: Path, recordings: list[Path], minutes: int) -> None:
    with soundfile.SoundFile(path, "w", 16000, 1) as file:
        for samples in cycle(soundfile.read(r, dtype="int16")[0] for r in recordings):
            file.write(samples[: minutes * 60 * 16000 - file.frames])
            if file.frames == minutes * 60 * 16000:
                return


def main() -> None:
    args = data_root(__doc__, model="english")
    recordings = sorted((args.data / "librispeech-phones/test").rglob("*.ogg"))
    ours = [sys.executable, "-m", "dsn_speech"]
    classify: list[object] = [*ours, "classify", "--model", args.model, "--format", "json"]

    short = min(recordings, key=lambda path: path.stat().st_size)
    torch, helping, one = best_seconds(
        [
            command(sys.executable, "-c", "import torch"),
            command(*ours, "--help"),
            command(*classify, short),
        ]
    )
    print(
        f"--help {helping:.2f} s; one short file {one:.2f} s = {one / torch:.2f}x import torch "
        f"({torch:.2f} s)"
    )

    peer = command(sys.executable, Path(__file__).with_name("sphinx_phones.py"), *recordings)
    own, theirs = best_seconds([command(*classify, *recordings), peer], 1)
    print(f"test audio: {own:.1f} s, PocketSphinx {theirs:.1f} s = {theirs / own:.1f}x faster")

    with tempfile.TemporaryDirectory() as folder:
        costs = []
        for minutes in (12, 120):
            long_file(Path(folder, "long.wav"), recordings, minutes)
            costs.append(seconds_and_megabytes([*classify, Path(folder, "long.wav")]))
            print(
                f"{minutes} minutes in one file: {costs[-1][0]:.1f} s, peak {costs[-1][1]:.0f} MB"
            )
    print(f"ten times the audio takes {costs[1][0] / costs[0][0]:.1f}x the time")


if __name__ == "__main__":
    main()
