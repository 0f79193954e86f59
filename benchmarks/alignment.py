"""`align` with the English model: its boundaries, its speed, long audio and wrong transcripts."""

import csv
import json
import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
import sphinx_peer
from measuring import best_seconds, command, data_root, seconds_and_megabytes

import dsn_speech
from dsn_speech.core.records import Segment
from dsn_speech.formats.columns import read_phn

ALIGN = (sys.executable, "-m", "dsn_speech", "align")
RATE = 16000
# The refiner's design was chosen on these speakers. It was trained on none.
TIMIT_DEV = ("falk0", "fbcg1", "ftlg0", "madc0", "marc0", "mbma1")


def within(errors: Sequence[float], *limits: int) -> str:
    shares = (100 * np.mean(np.abs(errors) <= ms / 1000 + 1e-9) for ms in limits)
    return ", ".join(f"{share:.1f}% in {ms} ms" for share, ms in zip(shares, limits, strict=True))


def boundaries(data: Path, split: str, folder: Path) -> None:
    speakers = sorted(data.glob("timit-sample/dr*"))
    sets = {
        "dev": [own for own in speakers if own.name.endswith(TIMIT_DEV)],
        "others": [own for own in speakers if not own.name.endswith(TIMIT_DEV)],
        "all": speakers,
    }
    for name in ["dev"] if split == "dev" else sets:
        (folder / name).mkdir()
        for own in sets[name]:
            (folder / name / own.name).symlink_to(own.absolute())
        scores = dsn_speech.evaluate(folder / name, progress=False).boundaries
        print(f"TIMIT sample, {name} speakers, known phones: {scores}")
        word_boundaries(sorted(folder.glob(f"{name}/*/s[ix]*.wav")))


def word_boundaries(wavs: Sequence[Path]) -> None:
    """Each word's start and end. A hyphenated word is one for us, and several in the .wrd files."""
    decoder = sphinx_peer.new_decoder(bestpath=False, lm=None)
    ours: list[float] = []
    ours_in_common: list[float] = []
    theirs: list[float] = []
    model = dsn_speech.load()
    for wav in wavs:
        truth = read_phn(wav.with_suffix(".wrd"), RATE)
        (said,) = dsn_speech.align(wav, model=model, progress=False).predictions
        lasts = np.cumsum([1 + word.label.count("-") for word in said.words]) - 1
        if lasts[-1] + 1 != len(truth):
            print(f"  {wav} has other words in its .wrd file, and is left out")
            continue
        own = []
        for word, first, last in zip(said.words, [0, *lasts[:-1] + 1], lasts, strict=True):
            own += [word.start - truth[first].start, word.end - truth[last].end]
        ours += own
        if len(found := sphinx_peer.align(decoder, wav)) == len(truth):
            ours_in_common += own
            for (_, start, end), word in zip(found, truth, strict=True):
                theirs += [start - word.start, end - word.end]
    print(f"  words, {len(ours)} boundaries: {within(ours, 20, 50)}")
    print(f"  where PocketSphinx aligns: {within(ours_in_common, 20, 50)}")
    print(f"  PocketSphinx, {len(theirs)} boundaries: {within(theirs, 20, 50)}")


def speed(data: Path, split: str, folder: Path) -> None:
    corpus = data / "librispeech-phones" / split
    recordings = sorted(corpus.rglob("*.ogg"))
    peer = sys.executable, Path(__file__).with_name("sphinx_peer.py")
    jobs = [
        command(*ALIGN, corpus, "--out", folder / "out", "--overwrite"),
        command(*peer, *recordings),
        command(*peer, "--words", *recordings),
        command(*ALIGN, recordings[0]),
        command(sys.executable, "-c", "import torch"),
    ]
    own, theirs, words_only, one, importing = best_seconds(jobs, rounds=2)
    print(f"align: {own:.1f} s; PocketSphinx {theirs:.1f} s = {theirs / own:.1f}x")
    print(f"PocketSphinx without phones: {words_only:.1f} s = {words_only / own:.1f}x")
    print(f"one file: {one:.2f} s; import torch: {importing:.2f} s")


def joined(corpus: Path, minutes: float, wav: Path) -> list[Segment]:
    """Writes the corpus end to end until it is so long. Returns its words, aligned by sentence."""
    sentences = dsn_speech.align(corpus, progress=False).predictions
    samples = [soundfile.read(own.file, dtype="int16")[0] for own in sentences]
    words = []
    with soundfile.SoundFile(wav, "w", RATE, 1, "PCM_16") as file:
        number = 0
        while (start := file.frames / RATE) < 60 * minutes:
            words += [
                Segment(start + w.start, start + w.end, w.label) for w in sentences[number].words
            ]
            file.write(samples[number])
            number = (number + 1) % len(sentences)
    return words


def in_place(wav: Path, labels: Sequence[str], truth: Sequence[Segment | None]) -> str:
    """Aligns the `labels` in a process of its own. Those with no `truth` are not scored."""
    wav.with_suffix(".txt").write_text(" ".join(labels))
    out = wav.with_suffix(".json")
    out.unlink(missing_ok=True)
    seconds, megabytes = seconds_and_megabytes([*ALIGN, wav, "--out", out])
    errors = [
        max(abs(word["start"] - true.start), abs(word["end"] - true.end))
        for word, true in zip(json.loads(out.read_text())["words"], truth, strict=True)
        if true
    ]
    return f"{seconds:.1f} s, {megabytes:.0f} MB; both ends of a word: {within(errors, 50)}"


def long(data: Path, split: str, folder: Path) -> None:
    wav = folder / "long.wav"
    for minutes in (12, 120) if split == "test" else (12,):
        words = joined(data / "librispeech-phones" / split, minutes, wav)
        print(f"{minutes} minutes: {in_place(wav, [word.label for word in words], words)}")
    rng = random.Random(0)
    written: list[tuple[str, Segment | None]] = []
    for word in words:
        if (chance := rng.random()) >= 0.025:
            written.append(
                (word.label, word) if chance >= 0.05 else (rng.choice(words).label, None)
            )
    print(f"5% of the words dropped or replaced: {in_place(wav, *zip(*written, strict=True))}")
    written = [(word.label, word) for word in words]
    for _ in range(len(words) // 500):
        place = rng.randrange(len(written))
        del written[place : place + rng.randrange(10, 60)]
        place = rng.randrange(len(written))
        written[place:place] = [(w.label, None) for w in rng.sample(words, rng.randrange(10, 60))]
    print(f"passages left out and put in: {in_place(wav, *zip(*written, strict=True))}")


def swapped(data: Path, split: str, folder: Path) -> None:
    with (data / "common-voice" / f"{split}.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    (folder / "clips").symlink_to((data / "common-voice" / "clips").absolute())
    for seed in range(5):
        chosen = random.Random(seed).sample(rows, 10)
        others = chosen[1:] + chosen[:1]
        wrong = {a["path"]: b["sentence"] for a, b in zip(chosen, others, strict=True)}
        lines = [f"{row['path']}\t{wrong.get(row['path'], row['sentence'])}" for row in rows]
        (folder / "swapped.tsv").write_text("\n".join(["path\tsentence", *lines]), encoding="utf-8")
        errors = dsn_speech.align(folder / "swapped.tsv", progress=False).errors
        named = {Path(str(error.path)).name for error in errors}
        caught = len(named & wrong.keys())
        print(f"ten swapped: {caught} named, and {len(named) - caught} others")


def main() -> None:
    args = data_root(__doc__, parts="boundaries,speed,long,swapped", split="test")
    parts = {part.__name__: part for part in (boundaries, speed, long, swapped)}
    for name in args.parts.split(","):
        with tempfile.TemporaryDirectory() as folder:
            parts[name](args.data, args.split, Path(folder))


if __name__ == "__main__":
    main()
