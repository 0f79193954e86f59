"""Recognising a corpus's layout and reading it."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Source, Utterance
from dsn_speech.core.settings import CorpusSettings, FeatureSettings
from dsn_speech.corpora import clips, kaldi, pairing, timed, timit
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.labels import add_pauses
from dsn_speech.corpora.recordings import bare, distinct, extent, is_matrix
from dsn_speech.corpora.stretches import cut
from dsn_speech.corpora.transcripts import refuse_transcripts
from dsn_speech.formats import audio
from dsn_speech.formats.ours import is_ours
from dsn_speech.formats.tables import has_manifest_header, read_label_map
from dsn_speech.formats.text import clean_label, name_key, peek_text

DEMO = Path(__file__).parents[1] / "data" / "demo"
_LONGEST_UTTERANCE, _STRETCH = 40.0, 10.0
_MANIFESTS = (".csv", ".tsv", ".txt")
_PREDICTIONS = "Our own predictions are not labels. Predicted tiers count only with --tier."
_LAYOUTS = """These layouts are read:
  phones: [train|dev|test/]SPEAKER/x.wav with x.phn, x.TextGrid, x.eaf, x.lab or a timed x.txt
          TIMIT; a Kaldi data directory (wav.scp and a CTM)
          your own features: x.npy in place of x.wav, with --set features.kind=npy
  clips:  CLASS/x.wav; a CSV manifest with path and label columns
          labels in the file names, with --pattern '{label}_{speaker}_*'"""


class NoLabelsError(DsnError):
    """There are recordings, but nothing says what is in them."""


@dataclass(frozen=True)
class _Files:
    """What a folder holds."""

    recordings: list[Path]
    others: list[Path]

    @classmethod
    def below(cls, folder: Path, features: FeatureSettings) -> "_Files":
        files, is_recording = cls([], []), is_matrix if features.kind == "npy" else audio.is_audio
        for path in audio.walk(folder) if folder.is_dir() else ():
            (files.recordings if is_recording(path) else files.others).append(path)
        return files


def read_corpus(
    place: Path,
    settings: CorpusSettings,
    features: FeatureSettings,
    task: str = "",
    mapping: Mapping[str, str] | None = None,
) -> Corpus:
    """The utterances in a folder or a manifest, with their given splits. Faults are in `problems`.

    `mapping` stands in for a map file where the settings name none.
    """
    if not place.exists():
        raise DsnError("no such folder. Check the path.", place)
    if place.is_file() and place.suffix.lower() not in _MANIFESTS:
        raise DsnError(
            f"is a file. Give the corpus's folder, or save a spreadsheet as CSV. {_LAYOUTS}", place
        )
    corpus, files = Corpus(place if place.is_dir() else place.parent), _Files.below(place, features)
    if task != "clips" and settings.layout != "clips" and not settings.pattern:
        _read_phones(corpus, files, settings, features)
        if not corpus.layout and not task:
            _require_no_annotations(place, files)
    if not corpus.layout and task != "phones":
        _read_clips(corpus, place, files, settings)
    if not corpus.layout:
        raise _nothing_to_read(place, files, task)
    if settings.map:
        mapping = read_label_map(Path(settings.map), settings.encoding)
    corpus.mapping = dict(mapping or {})
    if corpus.mapping:
        _apply_map(corpus, corpus.mapping)
    for u in corpus.utterances:
        if not u.segments:
            corpus.left_out["recordings with nothing labelled were skipped"].append(u.id)
    corpus.utterances = [u for u in corpus.utterances if u.segments]
    if not corpus.utterances and not corpus.problems:
        raise DsnError(f"holds nothing that is labelled. {_PREDICTIONS} {_LAYOUTS}", place)
    refuse_transcripts(corpus)
    if (count := len(corpus.label_counts())) > limits.CLASSES:
        cause = f"has {count} different labels, over the limit of {limits.CLASSES}."
        corpus.problems.append(DsnError(f"{cause} Check --tier, or merge some with --map.", place))
    _unify_speakers(corpus)
    _note_audio(corpus, features)
    pairing.count_unread(corpus, files.recordings, files.others)
    return corpus


def read_recordings(place: Path, settings: CorpusSettings, features: FeatureSettings) -> Corpus:
    """A corpus, one recording with any labels beside it, or a folder of unlabelled recordings."""
    if place.is_file() and place.suffix.lower() not in _MANIFESTS:
        corpus, files = Corpus(place.parent), _Files([place], sorted(place.parent.iterdir()))
        _read_phones(corpus, files, replace(settings, layout="timed"), features)
        refuse_transcripts(corpus)
    else:
        try:
            return read_corpus(place, settings, features)
        except NoLabelsError:
            corpus, files = Corpus(place), _Files.below(place, features)
            pairing.count_unread(corpus, files.recordings, files.others)
    for path in () if corpus.layout else distinct(files.recordings, corpus):
        name = bare(path).relative_to(corpus.root).as_posix()
        source = Source(path, channel=settings.channel_index)
        corpus.utterances.append(
            Utterance(name, source, 0.0, extent(source, features).duration, ())
        )
    _note_audio(corpus, features)
    return corpus


def cut_long_recordings(corpus: Corpus) -> None:
    """Scoring and shuffling go by utterance, so none should last much longer than a sentence."""
    if corpus.task == "phones":
        corpus.utterances = [
            piece
            for u in corpus.utterances
            for piece in (cut(u, _STRETCH) if u.end - u.start > _LONGEST_UTTERANCE else [u])
        ]


def _read_phones(
    corpus: Corpus, files: _Files, settings: CorpusSettings, features: FeatureSettings
) -> None:
    folders = kaldi.data_directories(files.others) if settings.layout in ("auto", "kaldi") else []
    if folders:
        corpus.layout = "a Kaldi data directory with a CTM"
        kaldi.read_kaldi(corpus, folders, settings)
        _count_unlisted(corpus, files)
    elif settings.layout != "kaldi":
        _read_label_files(corpus, files, settings, features)
    empty = "ignore" if corpus.layout == "TIMIT" else settings.empty
    if empty == "silence" or (empty == "auto" and features.kind != "npy"):
        add_pauses(corpus, only_quiet=empty == "auto")


def _read_label_files(
    corpus: Corpus, files: _Files, settings: CorpusSettings, features: FeatureSettings
) -> None:
    pairs = pairing.pair_labels(files.recordings, files.others, settings.tier)
    if not pairs:
        return
    recordings = distinct(files.recordings, corpus)
    for path in recordings:
        if path not in pairs:
            corpus.left_out["recordings without a label file were skipped"].append(str(path))
    pairs = {path: pairs[path] for path in recordings if path in pairs}
    corpus.label_files = pairs
    corpus.files_read.update(pairs.values())
    if settings.layout == "timit" or (settings.layout == "auto" and timit.is_timit(pairs)):
        corpus.layout, pairs = "TIMIT", timit.select(corpus, pairs)
        timed.read_timed(corpus, pairs, replace(settings, tier=""), features)
        timit.apply_protocol(corpus, pairs)
    else:
        kinds = sorted({path.suffix for path in pairs.values()})
        corpus.layout = f"recordings with {' and '.join(kinds)} labels"
        timed.read_timed(corpus, pairs, settings, features)


def _require_no_annotations(place: Path, files: _Files) -> None:
    """Annotated recordings lie in speakers' folders, which must not be taken for classes."""
    if _manifests(place, files) or not files.recordings:
        return
    if path := pairing.unread_annotation(files.recordings, files.others):
        raise NoLabelsError(
            "is a transcript, or labels that do not lie beside their recording under its name, "
            "or a format that is not read. So the folders may be speakers, and are not taken for "
            f"classes; if they are classes, say so with --pattern '*'. {_LAYOUTS}",
            path,
        )


def _tables(place: Path, files: _Files) -> list[Path]:
    named = (p for p in files.others if p.parent == place and p.suffix.lower() in (".csv", ".tsv"))
    return [path for path in named if not is_ours(path)]


def _manifests(place: Path, files: _Files) -> list[Path]:
    return [path for path in _tables(place, files) if has_manifest_header(peek_text(path))]


def _read_clips(corpus: Corpus, place: Path, files: _Files, settings: CorpusSettings) -> None:
    corpus.task = "clips"
    if place.is_file() and is_ours(place):
        raise DsnError(
            "holds dsn-speech's own predictions, which are never read as labels. If you have "
            "checked every row, delete its probability column to make it a manifest.",
            place,
        )
    manifests = [place] if place.is_file() else []
    if not settings.pattern:
        manifests += _manifests(place, files)
    in_folders = len({path.parent for path in files.recordings} - {place}) > 1
    if manifests:
        corpus.layout = f"clips listed in {', '.join(path.name for path in manifests)}"
        clips.read_manifests(corpus, manifests, settings)
        _count_unlisted(corpus, files)
    elif files.recordings and ("{label}" in settings.pattern or in_folders):
        by_name = "{label}" in settings.pattern
        corpus.layout = "clips named by label" if by_name else "a folder of clips for each class"
        clips.read_named_clips(corpus, distinct(files.recordings, corpus), settings)
    elif files.recordings and settings.pattern:
        raise clips.NoMatchError(
            f"has no folder for each class, and the pattern {settings.pattern!r} has no {{label}}. "
            "Put that where the names give the class.",
            place,
        )
    for path in () if settings.pattern else _tables(place, files):
        if path not in manifests:
            if not corpus.layout:
                clips.read_manifests(corpus, [path], settings)  # It says what the table lacks.
            corpus.notes.append(f"{path} has no path and label columns, so it is not used.")


def _nothing_to_read(place: Path, files: _Files, task: str) -> DsnError:
    if not files.recordings:
        return DsnError(f"holds no recordings. {_LAYOUTS}", place)
    wanted = f"labels for {task}" if task else "labels"
    ours = f" {_PREDICTIONS}" if any(map(is_ours, files.others)) else ""
    return NoLabelsError(
        f"holds {len(files.recordings)} recordings but no {wanted} beside them, "
        f"under the same names.{ours} {_LAYOUTS}",
        place,
    )


def _count_unlisted(corpus: Corpus, files: _Files) -> None:
    listed = {os.path.normpath(u.source.path.absolute()) for u in corpus.utterances}
    for path in () if corpus.problems else files.recordings:
        if os.path.normpath(path.absolute()) not in listed:
            corpus.left_out["recordings that no table lists were skipped"].append(str(path))


def _unify_speakers(corpus: Corpus) -> None:
    """anna and Anna are one speaker, who must not pass for an unseen one."""
    spellings: dict[str, str] = {}
    for place, u in enumerate(corpus.utterances):
        speaker = spellings.setdefault(name_key(u.speaker), clean_label(u.speaker))
        if speaker != u.speaker:
            corpus.utterances[place] = replace(u, speaker=speaker)


def _note_audio(corpus: Corpus, features: FeatureSettings) -> None:
    if features.kind == "npy":
        return
    paths_with = defaultdict(list)
    for source in dict.fromkeys(u.source.whole for u in corpus.utterances):
        with corpus.checking():
            for note in audio.notes_on(source):
                paths_with[note].append(source.path)
    for note, (first, *others) in paths_with.items():
        more = f" The same goes for {len(others)} more." if others else ""
        corpus.notes.append(f"{first}: {note}.{more}")


def _apply_map(corpus: Corpus, mapping: dict[str, str]) -> None:
    counts = corpus.label_counts()
    for old, new in mapping.items():
        if old not in counts:
            corpus.left_out["labels in the map are not in the corpus"].append(repr(old))
        elif not new:
            corpus.notes.append(f"The map ignores {counts[old]} labels {old!r}.")
    corpus.inventory = frozenset(mapping.get(label, label) for label in corpus.inventory) - {""}
    for place, u in enumerate(corpus.utterances):
        mapped = (replace(s, label=mapping.get(s.label, s.label)) for s in u.segments)
        corpus.utterances[place] = replace(u, segments=tuple(s for s in mapped if s.label))
