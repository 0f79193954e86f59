"""Reading a corpus: finding the reader of its layout, and then the steps that all layouts share."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.corpus import Corpus, NoLabelsError
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.media import AUDIO, Medium
from dsn_speech.corpora.pairing import unread_cause
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.readers.labelled import read_labelled
from dsn_speech.corpora.readers.layouts import ALL_LAYOUTS, LAYOUTS_IN_WORDS, Layouts
from dsn_speech.corpora.readers.timit import NotTimitError
from dsn_speech.corpora.recordings import bare, distinct
from dsn_speech.corpora.untimed import with_words
from dsn_speech.formats.ours import is_ours
from dsn_speech.formats.tables import read_label_map
from dsn_speech.formats.text import clean_label, name_key

DEMO = Path(__file__).parents[1] / "data" / "demo"
_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
_PREDICTIONS = (
    "Our own predictions are not labels. Predicted tiers count only with `tier` or, in a file from "
    "`fill`, where you have changed or checked them."
)


def read_corpus(
    place: Path,
    settings: CorpusSettings,
    medium: Medium = AUDIO,
    layouts: Layouts = ALL_LAYOUTS,
    mapping: Mapping[str, str] | None = None,
    labels: Collection[str] = (),
) -> Corpus:
    """The utterances in a folder or a manifest, with the splits that it gives.

    A fault in one of its files is among the findings. One that leaves nothing to read is raised.

    Args:
        mapping: Stands in for a map file, where the settings name none.
        labels: A model's, in which to spell the phones of transcripts.
    """
    if not place.exists():
        raise DsnError("no such folder. Check the path.", place)
    if is_one_recording(place):
        cure = "Give the corpus's folder, or save a spreadsheet as CSV."
        raise DsnError(f"is a file. {cure} {LAYOUTS_IN_WORDS}", place)
    files = CorpusFiles.below(place, settings, medium)
    corpus = _recognised(files, layouts)
    if settings.map:
        mapping = read_label_map(Path(settings.map), settings.encoding)
    if mapping:
        corpus = _with_labels_mapped(corpus, mapping)
    corpus = with_words(corpus, settings, mapping or {}, labels)
    corpus = _without_unlabelled(corpus, place)
    corpus = _with_labels_counted(corpus, place)
    corpus = _with_speakers_unified(corpus)
    return _with_unread_counted(_with_audio_noted(corpus), files)


def read_recordings(place: Path, settings: CorpusSettings, medium: Medium) -> Corpus:
    """A corpus, one recording with any labels beside it, or a folder of unlabelled recordings."""
    settings = replace(settings, transcripts="none", dictionary="")  # They give frames no targets.
    if is_one_recording(place):
        settings = replace(settings, layout="timed", pattern="")
        files = CorpusFiles.around(place, settings, medium)
        return _with_audio_noted(read_labelled(files) or _unlabelled(files))
    try:
        return read_corpus(place, settings, medium)
    except NotTimitError:  # A TIMIT recipe may be given for its front end alone.
        return read_recordings(place, replace(settings, layout="auto"), medium)
    except NoLabelsError:
        files = CorpusFiles.below(place, settings, medium)
        return _with_unread_counted(_with_audio_noted(_unlabelled(files)), files)


def is_one_recording(place: Path) -> bool:
    return place.is_file() and place.suffix.lower() not in _MANIFEST_SUFFIXES


def _recognised(files: CorpusFiles, layouts: Layouts) -> Corpus:
    for reader in layouts.readers:
        if corpus := reader(files):
            return corpus
    if not files.recordings and not files.elsewhere:
        files.refuse_stray_labels()
        raise DsnError(f"holds no recordings. {LAYOUTS_IN_WORDS}", files.place)
    count = len(files.recordings) + len(files.elsewhere)
    ours = f" {_PREDICTIONS}" if any(map(is_ours, files.others)) else ""
    raise NoLabelsError(
        f"holds {count} recordings but no {layouts.wanted} beside them, "
        f"under the same names.{ours} {LAYOUTS_IN_WORDS}",
        files.place,
    )


def _unlabelled(files: CorpusFiles) -> Corpus:
    log = Log()
    utterances = []
    for path in distinct(files.recordings, log):
        source = files.source_of(path)
        duration = files.medium.extent(source).duration
        utterances.append(Utterance(files.name_of(path), source, 0.0, duration, ()))
    return Corpus(files.root, "", tuple(utterances), log.findings(), files.medium)


def _with_labels_mapped(corpus: Corpus, mapping: Mapping[str, str]) -> Corpus:
    log = Log()
    counts = corpus.label_counts()
    has_transcripts = any(u.transcript for u in corpus.utterances)
    for old, new in mapping.items():
        if old not in counts and not has_transcripts:
            log.count("labels in the map are not in the corpus", repr(old))
        elif counts[old] and not new:
            log.note(f"The map ignores {counts[old]} labels {old!r}.")

    def mapped(segments: Iterable[Segment]) -> tuple[Segment, ...]:
        renamed = (replace(s, label=mapping.get(s.label, s.label)) for s in segments)
        return tuple(s for s in renamed if s.label)

    utterances = []
    for u in corpus.utterances:
        transcript = u.transcript
        if transcript:
            transcript = replace(transcript, corrections=mapped(transcript.corrections))
        utterances.append(replace(u, segments=mapped(u.segments), transcript=transcript))
    inventory = frozenset(mapping.get(label, label) for label in corpus.inventory) - {""}
    return replace(corpus.holding(utterances), inventory=inventory, mapping=mapping).logged(log)


def _without_unlabelled(corpus: Corpus, place: Path) -> Corpus:
    log = Log()
    for u in corpus.utterances:
        if not u.segments:
            log.count("recordings with nothing labelled were skipped", u.id)
    labelled = [u for u in corpus.utterances if u.segments]
    if not labelled and not corpus.findings.problems:
        raise NoLabelsError(
            f"holds nothing that is labelled. {_PREDICTIONS} {LAYOUTS_IN_WORDS}", place
        )
    return corpus.holding(labelled).logged(log)


def _with_labels_counted(corpus: Corpus, place: Path) -> Corpus:
    log = Log()
    if (count := len(corpus.label_counts())) > limits.CLASSES:
        cause = f"has {count} different labels, over the limit of {limits.CLASSES}."
        log.problem(DsnError(f"{cause} Check `tier`, or merge some with `map`.", place))
    return corpus.logged(log)


def _with_speakers_unified(corpus: Corpus) -> Corpus:
    """anna and Anna are one speaker, who must not pass for an unseen one."""
    spellings: dict[str, str] = {}
    utterances = []
    for u in corpus.utterances:
        speaker = spellings.setdefault(name_key(u.speaker), clean_label(u.speaker))
        utterances.append(u if speaker == u.speaker else replace(u, speaker=speaker))
    return corpus.holding(utterances)


def _with_audio_noted(corpus: Corpus) -> Corpus:
    log = Log()
    paths_with = defaultdict(list)
    for source in dict.fromkeys(u.source.whole for u in corpus.utterances):
        with log.checking():
            for note in corpus.medium.notes_on(source):
                paths_with[note].append(source.path)
    for note, (first, *others) in paths_with.items():
        more = f" The same goes for {len(others)} more." if others else ""
        log.note(f"{first}: {note}.{more}")
    return corpus.logged(log)


def _with_unread_counted(corpus: Corpus, files: CorpusFiles) -> Corpus:
    log = Log()
    names = {name_key(str(bare(path))) for path in files.recordings}
    for path in files.others:
        if path not in corpus.files_read:
            log.count(unread_cause(path, names), str(path))
    return corpus.logged(log)
