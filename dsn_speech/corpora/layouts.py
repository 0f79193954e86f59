"""Recognising a corpus's layout and reading it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dsn_speech import audio, limits
from dsn_speech.corpora import clips, kaldi, timed, timit
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.labels import with_pauses
from dsn_speech.corpora.recordings import bare, distinct, extent
from dsn_speech.corpora.stretches import cut
from dsn_speech.errors import DsnError
from dsn_speech.formats.tables import read_label_map, read_manifest
from dsn_speech.phone_sets import silence_of
from dsn_speech.records import Source, Utterance
from dsn_speech.settings import CorpusSettings, FeatureSettings

DEMO = Path(__file__).parents[1] / "data" / "demo"
_LONGEST_UTTERANCE, _STRETCH = 40.0, 10.0
_MANIFESTS = (".csv", ".tsv", ".txt")
_LAYOUTS = """These layouts are read:
  phones: [train|dev|test/]SPEAKER/x.wav with x.phn, x.TextGrid, x.lab or Audacity's x.txt
          TIMIT; a Kaldi data directory (wav.scp and a CTM)
          your own features: x.npy in place of x.wav, with --set features.kind=npy
  clips:  CLASS/x.wav; a CSV manifest with path and label columns
          labels in the file names, with --pattern '{label}_{speaker}_*'"""


class NoLabelsError(DsnError):
    """There are recordings, but nothing says what is in them."""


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
    corpus = Corpus(place if place.is_dir() else place.parent)
    files = list(audio.walk(place))
    if features.kind == "npy":
        recordings = [path for path in files if path.suffix.lower() == ".npy"]
    else:
        recordings = distinct(filter(audio.is_audio, files), corpus)
    if task != "clips" and settings.layout != "clips" and not settings.pattern:
        _read_phones(corpus, files, recordings, settings, features)
    if not corpus.layout and task != "phones":
        _read_clips(corpus, place, files, recordings, settings)
    if not corpus.layout:
        if not recordings:
            raise DsnError(f"holds no recordings. {_LAYOUTS}", place)
        wanted = f"labels for {task}" if task else "labels"
        raise NoLabelsError(
            f"holds {len(recordings)} recordings but no {wanted} beside them, "
            f"under the same names. {_LAYOUTS}",
            place,
        )
    corpus.mapping = read_label_map(Path(settings.map)) if settings.map else dict(mapping or {})
    if corpus.mapping:
        _apply_map(corpus, corpus.mapping)
    for u in corpus.utterances:
        if not u.segments:
            corpus.left_out["recordings with nothing labelled were skipped"].append(u.id)
    corpus.utterances = [u for u in corpus.utterances if u.segments]
    if not corpus.utterances and not corpus.problems:
        raise DsnError(
            f"holds nothing that is labelled. Predicted tiers count only with --tier. {_LAYOUTS}",
            place,
        )
    if (count := len(corpus.label_counts())) > limits.CLASSES:
        cause = f"has {count} different labels, over the limit of {limits.CLASSES}."
        corpus.problems.append(DsnError(f"{cause} Check --tier, or merge some with --map.", place))
    return corpus


def read_recordings(place: Path, settings: CorpusSettings, features: FeatureSettings) -> Corpus:
    """A corpus, one recording with any labels beside it, or a folder of unlabelled recordings."""
    if place.is_file() and place.suffix.lower() not in _MANIFESTS:
        corpus, recordings = Corpus(place.parent), [place]
        beside = [
            p
            for p in sorted(place.parent.iterdir())
            if bare(p).name.casefold() == bare(place).name.casefold()
        ]
        _read_phones(corpus, beside, recordings, replace(settings, layout="timed"), features)
    else:
        try:
            return read_corpus(place, settings, features)
        except NoLabelsError:
            corpus = Corpus(place)
            recordings = distinct(filter(audio.is_audio, audio.walk(place)), corpus)
    for path in () if corpus.layout else recordings:
        name = bare(path).relative_to(corpus.root).as_posix()
        corpus.utterances.append(
            Utterance(name, Source(path), 0.0, extent(path, features).duration, ())
        )
    return corpus


def cut_long_recordings(corpus: Corpus) -> None:
    """Scoring and shuffling go by utterance, so none should last much longer than a sentence."""
    if corpus.task == "phones":
        corpus.utterances = [
            piece
            for u in corpus.utterances
            for piece in (cut(u, _STRETCH) if u.end > _LONGEST_UTTERANCE else [u])
        ]


def _read_phones(
    corpus: Corpus,
    files: list[Path],
    recordings: list[Path],
    settings: CorpusSettings,
    features: FeatureSettings,
) -> None:
    folders = kaldi.data_directories(files) if settings.layout in ("auto", "kaldi") else []
    pairs = (
        {}
        if folders or settings.layout == "kaldi"
        else timed.pair_labels(recordings, files, settings.tier)
    )
    empty = settings.empty
    if folders:
        corpus.layout = "a Kaldi data directory with a CTM"
        for folder in folders:
            with corpus.checking():
                kaldi.read_kaldi(corpus, folder)
    elif pairs:
        timed.count_unpaired(corpus, recordings, files, pairs)
        if settings.layout == "timit" or (settings.layout == "auto" and timit.is_timit(pairs)):
            corpus.layout, empty, pairs = "TIMIT", "ignore", timit.select(corpus, pairs)
            timed.read_timed(corpus, pairs, "", features)
            timit.apply_protocol(corpus, pairs)
        else:
            kinds = sorted({path.suffix for path in pairs.values()})
            corpus.layout = f"recordings with {' and '.join(kinds)} labels"
            timed.read_timed(corpus, pairs, settings.tier, features)
    if empty == "silence" or (empty == "auto" and features.kind != "npy"):
        silence = silence_of(corpus.label_counts()) or "sil"
        for place, u in enumerate(corpus.utterances):
            with corpus.checking():
                if u.segments:
                    corpus.utterances[place] = with_pauses(u, silence, only_quiet=empty == "auto")


def _read_clips(
    corpus: Corpus, place: Path, files: list[Path], recordings: list[Path], settings: CorpusSettings
) -> None:
    corpus.task = "clips"
    tables = [p for p in files if p.parent == place and p.suffix.lower() in (".csv", ".tsv")]
    in_folders = len({path.parent for path in recordings} - {place}) > 1
    manifests = [place] if place.is_file() else []
    for path in () if settings.pattern else tables:
        try:
            read_manifest(path, [])
            manifests.append(path)
        except DsnError as error:
            if error.line or (not in_folders and len(tables) == 1):
                raise
            corpus.notes.append(f"{path} has no path and label columns, so it is not used.")
    if manifests:
        corpus.layout = f"clips listed in {', '.join(path.name for path in manifests)}"
        for path in manifests:
            clips.read_manifest_clips(corpus, path)
    elif recordings and ("{label}" in settings.pattern or in_folders):
        corpus.layout = (
            "clips named by label"
            if "{label}" in settings.pattern
            else "a folder of clips for each class"
        )
        clips.read_named_clips(corpus, recordings, settings.pattern)
    elif recordings and settings.pattern:
        raise DsnError(
            f"has no folder for each class, and the pattern {settings.pattern!r} has no {{label}}. "
            "Put that where the names give the class.",
            place,
        )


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
