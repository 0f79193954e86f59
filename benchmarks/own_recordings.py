"""`train` on festvox-ru: a few minutes beside its peers, its time, and partly labelled long files.

The argument is the unpacked Debian package. Every model is scored on the same held-out recordings.
--parts takes any of minutes, time and joined.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from measuring import data_root, seconds_and_megabytes
from phone_peers import report, train_beside_its_peers
from small_corpora import festival_labels, first_minutes, with_festival_labels

from dsn_speech import train
from dsn_speech.core.records import Segment
from dsn_speech.formats.htk import read_lab
from dsn_speech.formats.textgrid import TextGrid, interval_tier, write_textgrid

HELD_OUT = 40
JOINED = 180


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
                    for s in read_lab(festival_labels(wav))
                ]
            end += len(audio[-1]) / 16000
        soundfile.write(folder / f"{number}.wav", np.concatenate(audio), 16000)
        grid = TextGrid(0, end, (interval_tier("phones", segments, 0, end),))
        (folder / f"{number}.TextGrid").write_text(write_textgrid(grid), encoding="utf-8")
    return folder


def time_the_command(corpus: Path, root: Path) -> None:
    """With the encoder's weights cached, but none of the features."""
    for encoder in ("auto", "none"):
        words = [sys.executable, "-m", "dsn_speech", "train", corpus, "--encoder", encoder]
        environment = os.environ | {"DSN_SPEECH_CACHE": str(root / f"cache-{encoder}")}
        seconds, megabytes = seconds_and_megabytes([*words, "--out", root / encoder], environment)
        print(f"5 minutes, --encoder {encoder}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


def main() -> None:
    args = data_root(__doc__, parts="minutes,time,joined")
    wavs = sorted(args.data.rglob("wav/*.wav"))
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        held_out = with_festival_labels(wavs[-HELD_OUT:], root / "held")
        corpora = {
            minutes: with_festival_labels(first_minutes(wavs, minutes), root / str(minutes))
            for minutes in (2, 5, 15)
        }
        if "minutes" in args.parts:
            for minutes, corpus in corpora.items():
                train_beside_its_peers(f"{minutes} minutes", corpus, held_out)
        if "time" in args.parts:
            time_the_command(corpora[5], root)
        if "joined" in args.parts:
            for name, corpus in (
                ("three long files, a third labelled", joined(wavs[:JOINED], root / "joined")),
                ("the labelled parts cut out", with_festival_labels(wavs[:JOINED:3], root / "cut")),
            ):
                result = train(corpus, root / "run", overwrite=True, progress=False)
                report(name, result.model.trained, held_out)


if __name__ == "__main__":
    main()
