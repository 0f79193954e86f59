"""`train` on festvox-ru: partly labelled long files, and a few minutes with and without a base.

The argument is the unpacked Debian package. Every model is scored on the same held-out recordings.
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from measuring import data_root

from dsn_speech import evaluate, train
from dsn_speech.core.records import Segment
from dsn_speech.formats.htk import read_lab
from dsn_speech.formats.textgrid import TextGrid, interval_tier, write_textgrid

HELD_OUT = 40
JOINED = 180


def labels_of(wav: Path) -> Path:
    return wav.parents[1] / "lab" / f"{wav.stem}.lab"


def copied(wavs: list[Path], folder: Path) -> Path:
    folder.mkdir()
    for wav in wavs:
        shutil.copy(wav, folder)
        shutil.copy(labels_of(wav), folder)
    return folder


def joined(wavs: list[Path], folder: Path) -> Path:
    """Three long files, in which only every third sentence is labelled."""
    folder.mkdir()
    for number in range(3):
        audio = []
        segments = list[Segment]()
        end = 0.0
        for place, wav in enumerate(wavs[number * len(wavs) // 3 : (number + 1) * len(wavs) // 3]):
            audio.append(soundfile.read(wav, dtype="int16")[0])
            if place % 3 == 0:
                segments += [
                    replace(s, start=s.start + end, end=s.end + end)
                    for s in read_lab(labels_of(wav))
                ]
            end += len(audio[-1]) / 16000
        soundfile.write(folder / f"{number}.wav", np.concatenate(audio), 16000)
        grid = TextGrid(0, end, (interval_tier("phones", segments, 0, end),))
        (folder / f"{number}.TextGrid").write_text(write_textgrid(grid), encoding="utf-8")
    return folder


def main() -> None:
    args = data_root(__doc__, parts="minutes,joined")
    wavs = sorted(args.data.rglob("wav/*.wav"))
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        held = copied(wavs[-HELD_OUT:], root / "held")

        def report(name: str, corpus: Path, base: str | None) -> None:
            result = train(corpus, root / "run", base=base, overwrite=True, progress=False)
            scores = evaluate(held, result.model, progress=False)
            print(
                f"{name}: phone error rate {scores.phone_error_rate:.1f}, "
                f"frame phone error {scores.frame_phone_error:.1f}",
                flush=True,
            )

        elapsed = np.cumsum([soundfile.info(wav).duration for wav in wavs])
        for minutes in (2, 5, 15) if "minutes" in args.parts else ():
            corpus = copied(
                wavs[: int(np.searchsorted(elapsed, 60 * minutes)) + 1], root / str(minutes)
            )
            report(f"{minutes} minutes from scratch", corpus, "none")
            report(f"{minutes} minutes from english", corpus, "english")
        if "joined" in args.parts:
            report(
                "three long files, a third labelled", joined(wavs[:JOINED], root / "joined"), None
            )
            report("the labelled parts cut out", copied(wavs[:JOINED:3], root / "cut"), None)


if __name__ == "__main__":
    main()
