"""Recordings with a timed label file beside each."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Utterance
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.folders import splits_and_folders
from dsn_speech.corpora.label_files import LabelFile, read_label_file
from dsn_speech.corpora.labels import checked
from dsn_speech.corpora.pauses import with_pauses
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.recordings import distinct
from dsn_speech.corpora.timed import TimedCorpus
from dsn_speech.corpora.transcripts import mostly_unknown, spoken
from dsn_speech.corpora.turns import speakers_turns
from dsn_speech.formats.tiers import Tier

_CORRECTIONS_UNUSED = (
    "TextGrids have a predicted tier, and corrections made there are not used. "
    "Copy them into your own tier to use them"
)


def read_labelled(files: CorpusFiles) -> Corpus | None:
    if not files.label_files:
        return None
    log = Log()
    pairs = distinct_pairs(files, log)
    utterances = labelled_utterances(pairs, files, files.settings.tier, log)
    kinds = sorted({path.suffix for path in pairs.values()})
    corpus = TimedCorpus(
        files.root,
        f"recordings with {' and '.join(kinds)} labels",
        tuple(utterances),
        log.findings(),
        files.medium,
        frozenset(pairs.values()),
        label_files=pairs,
    )
    return with_pauses(corpus, files.settings.empty)


def distinct_pairs(files: CorpusFiles, log: Log) -> dict[Path, Path]:
    """Each labelled recording once, with its label file."""
    pairs = {}
    for path in distinct(files.recordings, log):
        if path in files.label_files:
            pairs[path] = files.label_files[path]
        else:
            log.count("recordings without a label file were skipped", str(path))
    return pairs


def labelled_utterances(
    pairs: Mapping[Path, Path], files: CorpusFiles, tier_name: str, log: Log
) -> list[Utterance]:
    """The speaker is the first folder, below any split folder, in which recordings differ.

    Where a file has a tier for each speaker, the tiers name them.
    """
    utterances = []
    tiers_read: dict[Path, list[Tier]] = {}
    kinds_passed_over: set[str] = set()
    for recording, (split, folders) in splits_and_folders(pairs, files.root, log).items():
        with log.checking():
            source = files.source_of(recording)
            extent = files.medium.extent(source)
            file = read_label_file(pairs[recording], extent, files.settings.encoding)
            tiers = file.labels(tier_name)
            _count_remarks(file, tiers, log)
            speaker = folders[0] if folders else ""
            name = files.name_of(recording)
            unlabelled = Utterance(name, source, 0.0, extent.duration, (), speaker, split)
            utterances += _utterances(unlabelled, tiers, file.path, log)
            if tiers and tiers[0].name:
                tiers_read[file.path] = tiers
                kinds_passed_over |= {tier.kind for tier in file.grid.tiers} - {tiers[0].kind}
    if not tier_name:
        _require_one_kind(tiers_read, kinds_passed_over, log)
    return utterances


def _require_one_kind(
    tiers_read: Mapping[Path, list[Tier]], kinds_passed_over: Collection[str], log: Log
) -> None:
    """A file's only tier is read whatever its name, so it may hold words among others' phones."""
    phone_tiers = [tier for tiers in tiers_read.values() if tiers[0].is_phones for tier in tiers]
    phones = {s.label for tier in phone_tiers for s in spoken(tier.segments)}
    for path, tiers in tiers_read.items():
        segments = (s for tier in tiers for s in tier.segments)
        if tiers[0].kind in kinds_passed_over or (phones and mostly_unknown(segments, phones)):
            cause = f"has only a {tiers[0].kind!r} tier, though the other files' labels are in"
            log.problem(DsnError(f"{cause} another. Add that, or choose one with `tier`.", path))
    kinds = Counter(tiers[0].kind for tiers in tiers_read.values())
    if len(kinds) > 1:
        names = ", ".join(f"{kind!r} in {count}" for kind, count in kinds.most_common(5))
        log.note(f"The files' labels are in tiers of {len(kinds)} names: {names}.")


def _utterances(whole: Utterance, tiers: list[Tier], path: Path, log: Log) -> list[Utterance]:
    labels = {tier.speaker: checked(tier.segments, whole.end, path, log) for tier in tiers}
    if len(labels) > 1:
        return speakers_turns(whole, labels, log)
    speaker, segments = next(iter(labels.items()), ("", ()))
    return [replace(whole, segments=segments, speaker=whole.speaker or speaker)]


def _count_remarks(file: LabelFile, chosen: list[Tier], log: Log) -> None:
    causes = []
    if file.offset:
        causes.append(
            "TextGrids start after 0 but are as long as their audio, and were shifted to 0"
        )
    if any(tier.is_predicted for tier in chosen):
        causes.append("TextGrids' predicted tiers were read as asked, and are model-labelled")
    elif any(tier.is_predicted for tier in file.grid.tiers):
        causes.append(_CORRECTIONS_UNUSED)
    untimed = sum(tier.untimed for tier in chosen)
    causes += ["annotations without times of their own were left out"] * untimed
    for cause in causes:
        log.count(cause, str(file.path))
