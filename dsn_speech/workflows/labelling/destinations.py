"""Where each recording's outputs go, and refusing any that would harm what is there."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.files import real_path, require_folder, require_new, sweep, with_ending
from dsn_speech.formats.elan import read_eaf
from dsn_speech.formats.ledger import Ledger, never_replaced
from dsn_speech.formats.predictions import SUFFIXES, TIERED_KINDS
from dsn_speech.formats.textgrid import read_textgrid
from dsn_speech.workflows.labelling.filling import Filler, users_work


@dataclass(frozen=True)
class OutputOptions:
    """What to write for each recording.

    Attributes:
        out: A folder for the labels, or one recording's file. With None, they are not written.
        format: One of `SUFFIXES`.
        top: How many classes to list for a clip.
        fill: Copy the recording's own labels to a TextGrid or an ELAN file, and
            predict only their gaps.
        plot: A PNG file for a picture of one recording.
        posteriors: A folder for frame posteriors.
    """

    out: Path | None = None
    format: str = "table"
    top: int = 1
    fill: bool = False
    plot: Path | None = None
    posteriors: Path | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.format not in SUFFIXES:
            raise DsnError(
                f"unknown `format` {self.format!r}. {suggest(str(self.format), SUFFIXES)}"
            )
        if self.fill and self.format not in ("table", *TIERED_KINDS):
            raise DsnError(
                f"`fill` writes TextGrids or ELAN files. Drop it, or `format={self.format!r}`."
            )

    @property
    def kind(self) -> str:
        """The format in which labels are written."""
        if not self.fill or self.format != "table":
            return self.format
        return "eaf" if self.out and self.out.suffix.lower() == ".eaf" else "textgrid"

    @property
    def names_a_file(self) -> bool:
        """Whether `out` is spelled like result.csv, and so is not meant as a folder."""
        if not self.out or self.out.is_dir():
            return False
        return self.out.suffix.lower() in map(str.lower, SUFFIXES.values())

    def labels_path(self, name: Path, recording: Path, filler: Filler | None) -> Path | None:
        """Unless a format is given, an ELAN file is filled as one."""
        if not self.out or self.names_a_file:
            return self.out
        stays_elan = filler and self.format == "table" and filler.own.is_elan(recording)
        return with_ending(self.out / name, SUFFIXES["eaf" if stays_elan else self.kind])

    def posteriors_path(self, name: Path) -> Path | None:
        return self.posteriors and with_ending(self.posteriors / name, ".npz")


def require_free(
    options: OutputOptions, names: Mapping[Path, Path], ledger: Ledger, filler: Filler | None
) -> None:
    """Check every output before any work, so that a refusal leaves nothing half done.

    Args:
        names: For each recording, the name of its outputs.
    """
    _require_suitable_places(options, len(names))
    folders = set()
    for recording, name in names.items():
        labels = options.labels_path(name, recording, filler)
        if labels:
            _require_not_annotation(labels, recording, options, ledger, filler)
        for path in filter(None, (labels, options.posteriors_path(name), options.plot)):
            require_new(path, overwrite=options.overwrite)
            folders.add(path.parent)
    for folder in folders:
        sweep(folder)


def _require_suitable_places(options: OutputOptions, recordings: int) -> None:
    out = options.out
    suffix = SUFFIXES[options.kind]
    if out is None:
        if options.fill or (options.kind in (*TIERED_KINDS, "audacity") and recordings > 1):
            raise DsnError(
                "this writes a file for each recording. Give a folder for them with `out`."
            )
    elif not options.names_a_file:
        require_folder(out)
    elif out.suffix.lower() != suffix.lower():
        raise DsnError(
            f"does not end in {suffix}, as the format {options.kind} does. "
            "Give the `format` that you mean, or a folder.",
            out,
        )
    elif recordings > 1:
        raise DsnError(
            "names one file, but each recording gets its own. Give a folder, or leave out `out` "
            "to get them all together.",
            out,
        )
    if options.plot and (recordings > 1 or options.plot.suffix.lower() != ".png"):
        raise DsnError(
            "`plot` draws one recording as a PNG. Give one recording, and a name that ends in .png."
        )
    for place in filter(None, (out, options.posteriors, options.plot)):
        real_path(place)  # It refuses a link that leads back to itself.


def _require_not_annotation(
    path: Path, recording: Path, options: OutputOptions, ledger: Ledger, filler: Filler | None
) -> None:
    """Overwriting is for stale predictions. It never replaces a user's own labels."""
    if filler and real_path(path.parent) == real_path(recording.parent):
        raise DsnError(
            "is where your own labels are, and `fill` writes copies. Give another `out`.",
            options.out,
        )
    ledger.require_replaceable(path, overwrite=options.overwrite)
    if options.kind in TIERED_KINDS and path.is_file() and path.stat().st_size:
        tiers = read_eaf(path) if path.suffix.lower() == ".eaf" else read_textgrid(path).tiers
        if users_work(tiers) - (filler.work_in(recording, path) if filler else set()):
            raise never_replaced(path)


def usual_align_format(out: Path | None, *, has_phones: bool) -> str:
    """Transcripts that go to `out` take the format that its name shows, or else TextGrids."""
    if out is None or has_phones:
        return "table"
    kinds = {suffix.lower(): kind for kind, suffix in SUFFIXES.items()}
    return "textgrid" if out.is_dir() else kinds.get(out.suffix.lower(), "textgrid")
