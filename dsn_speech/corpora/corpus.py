"""A corpus as it was found: its utterances, and everything that was wrong or left out."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Utterance


@dataclass
class Corpus:
    """`problems` stop training. `left_out` counts, by cause, what was skipped or mended.

    `fold` maps labels to the classes that are scored; one that it maps to "" is not scored.
    `label_files` has each recording's label file, and `files_read` every table and label file.
    """

    root: Path
    layout: str = ""
    task: str = "phones"
    utterances: list[Utterance] = field(default_factory=list)
    between_splits: list[Utterance] = field(default_factory=list)
    problems: list[DsnError] = field(default_factory=list)
    left_out: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)
    inventory: frozenset[str] = frozenset()
    fold: dict[str, str] = field(default_factory=dict)
    mapping: dict[str, str] = field(default_factory=dict)
    set_names: dict[str, str] = field(default_factory=dict)
    label_files: dict[Path, Path] = field(default_factory=dict)
    files_read: set[Path] = field(default_factory=set)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Record a fault and go on, so that one pass finds them all."""
        try:
            yield
        except DsnError as problem:
            self.problems.append(problem)
        except OSError as error:
            self.problems.append(DsnError(f"{error.strerror}. Make it readable.", error.filename))

    def require_sound(self) -> None:
        if self.problems:
            first, others = self.problems[0], len(self.problems) - 1
            more = f" (`dsn-speech check` lists {others} more.)" if others else ""
            raise DsnError(first.message + more, first.path, first.line)

    def split(self, name: str) -> list[Utterance]:
        return [utterance for utterance in self.utterances if utterance.split == name]

    def label_counts(self, split: str | None = None) -> Counter[str]:
        utterances = self.utterances if split is None else self.split(split)
        return Counter(segment.label for u in utterances for segment in u.segments)

    def speaker_rule(self, split: str) -> str:
        """Whether a score on `split` says how the model does on new voices."""
        trained, held = ({u.speaker for u in self.split(name)} for name in ("train", split))
        if (trained & held) - {""}:
            return "same speaker"
        if held == {""}:
            return "same speaker, or speakers unknown"
        return "unseen speakers"

    def remarks(self) -> list[str]:
        counted = [
            f"{len(places)} {cause} (such as {places[0]})"
            for cause, places in self.left_out.items()
        ]
        return [*self.notes, *counted]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
