"""Recordings with a timed label file beside each: .phn, TextGrid, .lab or Audacity's .txt."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from dsn_speech import audio
from dsn_speech.corpora.corpus import Corpus, shared_depth, split_and_folders
from dsn_speech.corpora.labels import checked
from dsn_speech.corpora.recordings import Extent, bare, extent
from dsn_speech.errors import DsnError
from dsn_speech.formats.columns import is_audacity, read_audacity, read_lab, read_phn
from dsn_speech.formats.text import read_text
from dsn_speech.formats.textgrid import read_textgrid, tier_segments
from dsn_speech.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.phone_sets import to_cmu
from dsn_speech.records import Segment, Source, Utterance
from dsn_speech.settings import FeatureSettings

_SUFFIXES = (".phn", ".textgrid", ".lab", ".txt")
_USUAL_RATES = (8000, 11025, 16000, 22050, 32000, 44100, 48000)


def pair_labels(
    recordings: Sequence[Path], files: Sequence[Path], tier: str = ""
) -> dict[Path, Path]:
    """Each recording's label file. Festival voices keep theirs in lab/, beside wav/."""
    exact = {(bare(path), path.suffix.lower()): path for path in files}
    folded = {(str(stem).casefold(), suffix): path for (stem, suffix), path in exact.items()}
    stems = set(map(bare, recordings))
    pairs = {}
    for recording in recordings:
        stem = bare(recording)
        places = (
            [stem, stem.parent.parent / "lab" / stem.name] if stem.parent.name == "wav" else [stem]
        )
        for suffix, place in (
            (s, p) for s in ((".textgrid",) if tier else ()) + _SUFFIXES for p in places
        ):
            path = exact.get((place, suffix)) or folded.get((str(place).casefold(), suffix))
            someone_elses = path and bare(path) != stem and bare(path) in stems
            if path and not someone_elses and (suffix != ".txt" or is_audacity(path)):
                pairs[recording] = path
                break
    return pairs


def read_timed(
    corpus: Corpus, pairs: dict[Path, Path], tier: str, features: FeatureSettings
) -> None:
    """The speaker is the first folder, below any split folder, in which recordings differ."""
    places = {path: split_and_folders(path, corpus.root) for path in pairs}
    shared = shared_depth([folders[:-1] for _, folders in places.values()])
    for recording, label_file in pairs.items():
        split, folders = places[recording]
        speaker = "".join(folders[shared:][:1])
        name = bare(recording).relative_to(corpus.root).as_posix()
        with corpus.checking():
            length = extent(recording, features)
            segments = checked(
                read_labels(label_file, length, tier), length.duration, label_file, corpus
            )
            corpus.utterances.append(
                Utterance(name, Source(recording), 0.0, length.duration, segments, speaker, split)
            )


def count_unpaired(
    corpus: Corpus, recordings: Sequence[Path], files: Sequence[Path], pairs: dict[Path, Path]
) -> None:
    for path in recordings:
        if path not in pairs:
            corpus.left_out["recordings without a label file were skipped"].append(str(path))
    heard = {str(bare(path)).casefold() for path in files if audio.is_audio(path)}
    heard |= {str(bare(path)).casefold() for path in pairs.values()}
    for path in files:
        if path.suffix.lower() in _SUFFIXES[:-1] and str(bare(path)).casefold() not in heard:
            corpus.left_out["label files without a recording were skipped"].append(str(path))


def read_labels(path: Path, length: Extent, tier: str = "") -> list[Segment]:
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        return tier_segments(read_textgrid(path), tier, path)
    if suffix != ".phn":
        return read_lab(path) if suffix == ".lab" else read_audacity(path)
    segments = read_phn(path, length.rate)
    if segments:
        _require_same_rate(max(segments, key=lambda s: s.end), length, path)
    return segments


def read_phone_sequence(
    given: str, tier: str, known: Collection[str], length: Extent
) -> Sequence[str] | Sequence[Segment]:
    """Phones typed out, or those of a label file, or a text file of phones with spaces between."""
    path = Path(given)
    if not os.path.isfile(given) and path.suffix.lower() not in _SUFFIXES:  # noqa: PTH113 (Path.is_file fails on long text)
        return given.split()
    if path.suffix.lower() in _SUFFIXES[:-1] or is_audacity(path):
        segments = [s for s in read_labels(path, length, tier) if s.label]
        is_timit = {"h#", "H#"} & {s.label for s in segments} and "h#" not in known
        return to_cmu(segments) if is_timit else segments
    return read_text(path).split()


def _require_same_rate(last: Segment, length: Extent, path: Path) -> None:
    """A .phn file does not state its rate, but where its labels end gives another rate away."""
    if abs(last.end - length.duration) <= LABEL_OVERRUN_SECONDS:
        return
    implied = last.end * length.rate / length.duration
    for rate in _USUAL_RATES:
        lowest = 0.85 if rate == 16000 and length.rate > rate else 0.99
        if rate != length.rate and lowest <= implied / rate <= 1.01:
            raise DsnError(
                f"its times seem to count samples at {rate} Hz, but the audio is at "
                f"{length.rate} Hz. Use the original audio, or multiply the times by "
                f"{length.rate / rate:g}.",
                path,
                last.line,
            )
