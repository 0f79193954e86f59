"""`train` from phone strings alone, against `train` with the times, on the same timed test set.

DATA must also hold festvox-ru's voice folder, as festvox-ru.
"""

import shutil
import tempfile
import time
from pathlib import Path

from measuring import data_root
from small_corpora import first_minutes, held_out_of, with_festival_labels

import dsn_speech
from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.reading import read_corpus


def as_phone_strings(timed: Path, folder: Path) -> Path:
    """The strings do not say where the pauses are."""
    for u in read_corpus(timed, CorpusSettings()).utterances:
        copy = folder / u.source.path.relative_to(timed)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(u.source.path, copy)
        phones = (s.label for s in u.segments if not is_silence(s.label))
        copy.with_suffix(".txt").write_text(" ".join(phones))
    return folder


def compare(name: str, timed: Path, test: Path, encoder: str, folder: Path) -> None:
    corpora = {"none": timed, "phones": as_phone_strings(timed, folder / "strings")}
    for transcripts, corpus in corpora.items():
        start = time.perf_counter()
        run = dsn_speech.train(
            corpus, folder / transcripts, transcripts=transcripts, encoder=encoder, progress=False
        )
        seconds = time.perf_counter() - start
        scores = dsn_speech.evaluate(test, run.model, progress=False)
        shares = [round(share, 1) for share in (scores.boundaries or {}).values()]
        print(
            f"{name}, {run.front_end}, transcripts {transcripts}: {scores.phone_error_rate:.1f}% "
            f"phone errors, boundaries {shares}, {seconds:.0f} s",
            flush=True,
        )


def main() -> None:
    args = data_root(__doc__, parts="festvox-ru,emodb", encoders="auto,none", split="test")
    wavs = sorted((args.data / "festvox-ru" / "wav").glob("*.wav"))
    for name in args.parts.split(","):
        for encoder in args.encoders.split(","):
            with tempfile.TemporaryDirectory() as place:
                folder = Path(place)
                timed, test = args.data / name, args.data / name / args.split
                if name == "festvox-ru":
                    timed = with_festival_labels(first_minutes(wavs, 10), folder / "timed")
                    test = with_festival_labels(held_out_of(wavs, args.split), folder / "held-out")
                compare(name, timed, test, encoder, folder)


if __name__ == "__main__":
    main()
