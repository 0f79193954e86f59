"""What a user should look at after a job: the least certain stretches, and unknown words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Prediction, Segment, Source, Utterance
from dsn_speech.corpora.sentences import spoken
from dsn_speech.corpora.stretches import cut
from dsn_speech.formats.ledger import Ledger
from dsn_speech.formats.predictions import COLUMNS
from dsn_speech.formats.tables import write_csv
from dsn_speech.formats.text import one_line

_STRETCH_SECONDS = 2.0
_LONGEST_TEXT = 200


class Doubt(NamedTuple):
    """A stretch of a label `file`, with its labels or text, and how sure the model is of them."""

    file: str
    start: float
    end: float
    label: str
    probability: float


@dataclass(frozen=True)
class Review:
    """A job's last result. `doubts` have the least certain first."""

    doubts: list[Doubt] = field(default_factory=list)
    unknown_words: Counter[str] = field(default_factory=Counter)
    written: tuple[Path, ...] = ()


def guessed_stretches(file: Path, guesses: Sequence[Segment]) -> Iterator[Doubt]:
    """A few seconds each, cut at pauses where possible, with their labels' mean probability."""
    if not guesses:
        return
    whole = Utterance("", Source(file), guesses[0].start, guesses[-1].end, tuple(guesses))
    for part in cut(whole, _STRETCH_SECONDS):
        if said := spoken(part.segments):
            start, end = part.labelled_span
            text = " ".join(s.label for s in said)
            yield Doubt(str(file), start, end, text, fmean(s.probability or 0 for s in said))


def aligned_stretches(file: Path, prediction: Prediction) -> Iterator[Doubt]:
    for u in prediction.utterances:
        yield Doubt(str(file), u.start, u.end, one_line(u.text[:_LONGEST_TEXT]), u.fit)


def reviewed(
    doubts: Iterable[Doubt], unknown: Counter[str], folder: Path | None, progress: Progress
) -> Review:
    """Each list that is not empty is also written in `folder`, if there is one."""
    ranked = [
        Doubt(file, round(start, 3), round(end, 3), label, round(probability, 3))
        for file, start, end, label, probability in sorted(doubts, key=lambda own: own.probability)
    ]
    tables: dict[str, list[Sequence[object]]] = {
        "review.tsv": [COLUMNS, *ranked],
        "unknown-words.tsv": [("word", "count"), *unknown.most_common()],
    }
    written = []
    for name, table in tables.items():
        if folder and (len(table) > 1 or (folder / name).exists()):
            try:
                Ledger().write(folder / name, write_csv(table, "\t"), overwrite=True)
                written.append(folder / name)
            except DsnError:
                progress.say(f"note: {folder / name} has been edited, so it is left as it is")
    return Review(ranked, unknown, tuple(written))
