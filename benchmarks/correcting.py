"""Rounds of fill, correct a minute, and train again: the least certain minute, or a random one.

The corrections are copied from festvox-ru's own labels, whose voice folder DATA must hold.
"""

import random
import shutil
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from measuring import data_root
from small_corpora import festival_labels, first_minutes, held_out_of, with_festival_labels

import dsn_speech
from dsn_speech.core.records import Segment
from dsn_speech.formats.htk import read_lab
from dsn_speech.formats.textgrid import interval_tier, read_textgrid, write_textgrid
from dsn_speech.workflows.labelling.review import Doubt

ROUNDS = 3


def correct(path: Path, doubts: list[Doubt], truth: list[Segment]) -> None:
    """As a user would in Praat: mends the predicted tier there, and marks it as checked."""
    grid = read_textgrid(path)
    right = [s for s in truth if any(d.start <= s.middle < d.end for d in doubts)]
    tiers = []
    for tier in grid.tiers:
        if tier.name in ("predicted", "checked"):
            new = right if tier.name == "predicted" else [replace(s, label="ok") for s in right]
            kept = [
                s
                for s in tier.segments
                if s.label
                and not any(n.start < s.end - 1e-6 and s.start < n.end - 1e-6 for n in new)
            ]
            ordered = sorted([*kept, *new], key=lambda s: s.start)
            tier = interval_tier(tier.name, ordered, grid.start, grid.end)
        tiers.append(tier)
    path.write_text(write_textgrid(replace(grid, tiers=tuple(tiers))), encoding="utf-8")


def correct_a_minute(doubts: list[Doubt], voice: Path) -> None:
    by_file = defaultdict(list)
    seconds = 0.0
    for doubt in doubts:
        if seconds < 60:
            by_file[Path(doubt.file)].append(doubt)
            seconds += doubt.end - doubt.start
    for path, own in by_file.items():
        correct(path, own, read_lab(festival_labels(voice / "wav" / f"{path.stem}.wav")))


def main() -> None:
    args = data_root(__doc__, encoder="auto", split="test", seeds="3")
    voice = args.data / "festvox-ru"
    wavs = sorted((voice / "wav").glob("*.wav"))
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        test = with_festival_labels(held_out_of(wavs, args.split), folder / "test")
        start = with_festival_labels(first_minutes(wavs, 1), folder / "start")
        for wav in first_minutes(wavs, 15):
            shutil.copy(wav, start)

        def trained(corpus: Path) -> tuple[dsn_speech.Classifier, str]:
            run = dsn_speech.train(
                corpus, folder / "run", encoder=args.encoder, overwrite=True, progress=False
            )
            errors = dsn_speech.evaluate(test, run.model, progress=False).phone_error_rate
            return run.model, f"{errors:.1f}"

        first_model, first_errors = trained(start)
        for seed in (None, *range(int(args.seeds))):
            corpus, model, errors = start, first_model, [first_errors]
            for number in range(ROUNDS):
                filled = folder / f"{seed}-{number}"
                doubts = dsn_speech.classify(
                    corpus, model, fill=True, out=filled, progress=False
                ).review
                if seed is not None:
                    random.Random(seed).shuffle(doubts)
                correct_a_minute(doubts, voice)
                corpus = filled
                model, now = trained(corpus)
                errors.append(now)
            which = "least certain" if seed is None else f"random, seed {seed}"
            print(f"{which}: phone errors {', '.join(errors)}%", flush=True)


if __name__ == "__main__":
    main()
