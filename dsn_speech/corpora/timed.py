"""Recordings with a timed label file beside each."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Source, Utterance
from dsn_speech.core.settings import CorpusSettings, FeatureSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.folders import splits_and_folders
from dsn_speech.corpora.label_files import LabelFile, read_label_file
from dsn_speech.corpora.labels import checked
from dsn_speech.corpora.recordings import bare, extent
from dsn_speech.corpora.transcripts import mostly_unknown, spoken
from dsn_speech.corpora.turns import speakers_turns
from dsn_speech.formats.tiers import Tier

_CORRECTIONS_UNUSED = (
    "TextGrids have a predicted tier, and corrections made there are not used. "
    "Copy them into your own tier to use them"
)


def read_timed(
    corpus: Corpus, pairs: Mapping[Path, Path], settings: CorpusSettings, features: FeatureSettings
) -> None:
    """The speaker is the first folder, below any split folder, in which recordings differ.

    Where a file has a tier for each speaker, the tiers name them.
    """
    tiers_read: dict[Path, list[Tier]] = {}
    kinds_passed_over: set[str] = set()
    for recording, (split, folders) in splits_and_folders(pairs, corpus).items():
        name = bare(recording).relative_to(corpus.root).as_posix()
        with corpus.checking():
            source = Source(recording, channel=settings.channel_index)
            length = extent(source, features)
            file = read_label_file(pairs[recording], length, settings.encoding)
            tiers = file.labels(settings.tier)
            _count_remarks(file, tiers, corpus)
            blank = Utterance(name, source, 0.0, length.duration, (), "".join(folders[:1]), split)
            corpus.utterances += _utterances(blank, tiers, file.path, corpus)
            if tiers and tiers[0].name:
                tiers_read[file.path] = tiers
                kinds_passed_over |= {tier.kind for tier in file.grid.tiers} - {tiers[0].kind}
    if not settings.tier:
        _require_one_kind(tiers_read, kinds_passed_over, corpus)


def _require_one_kind(
    tiers_read: Mapping[Path, list[Tier]], kinds_passed_over: Collection[str], corpus: Corpus
) -> None:
    """A file's only tier is read whatever its name, so it may hold words among others' phones."""
    phone_tiers = [tier for tiers in tiers_read.values() if tiers[0].is_phones for tier in tiers]
    phones = {s.label for tier in phone_tiers for s in spoken(tier.segments)}
    for path, tiers in tiers_read.items():
        segments = (s for tier in tiers for s in tier.segments)
        if tiers[0].kind in kinds_passed_over or (phones and mostly_unknown(segments, phones)):
            cause = f"has only a {tiers[0].kind!r} tier, though the other files' labels are in"
            corpus.problems.append(
                DsnError(f"{cause} another. Add that, or choose one with --tier.", path)
            )
    kinds = Counter(tiers[0].kind for tiers in tiers_read.values())
    if len(kinds) > 1:
        names = ", ".join(f"{kind!r} in {count}" for kind, count in kinds.most_common(5))
        corpus.notes.append(f"The files' labels are in tiers of {len(kinds)} names: {names}.")


def _utterances(blank: Utterance, tiers: list[Tier], path: Path, corpus: Corpus) -> list[Utterance]:
    labels = {tier.speaker: checked(tier.segments, blank.end, path, corpus) for tier in tiers}
    if len(labels) > 1:
        return speakers_turns(blank, labels, corpus)
    speaker, segments = next(iter(labels.items()), ("", ()))
    return [replace(blank, segments=segments, speaker=blank.speaker or speaker)]


def _count_remarks(file: LabelFile, chosen: list[Tier], corpus: Corpus) -> None:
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
        corpus.left_out[cause].append(str(file.path))
