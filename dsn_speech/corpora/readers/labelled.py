"""Recordings with timed labels or a transcript for each."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from dsn_speech.core.records import Utterance
from dsn_speech.corpora.corpus import Corpus, NoLabelsError
from dsn_speech.corpora.corrections import with_corrections
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.folders import splits_and_folders
from dsn_speech.corpora.pauses import with_pauses
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.readers.manifests import manifests_in
from dsn_speech.corpora.readers.timed_labels import TimedLabels
from dsn_speech.corpora.readers.transcribed import Transcripts
from dsn_speech.corpora.recordings import distinct
from dsn_speech.corpora.timed import TimedCorpus
from dsn_speech.formats.ours import is_ours


def read_labelled(files: CorpusFiles) -> Corpus | None:
    """The speaker is the first folder, below any split folder, in which recordings differ."""
    log = Log()
    transcripts = None
    if files.may_be_transcribed and (files.label_files or not manifests_in(files)):
        transcripts = Transcripts(files, log, only_splits=True)
    recordings = labelled_among([*files.recordings, *files.elsewhere], files, log, transcripts)
    labels = TimedLabels(recordings, files, files.settings.tier, log)
    utterances = []
    for recording, (speaker, split) in speakers_and_splits(recordings, files, log).items():
        with log.checking():
            own = labels.utterances_of(recording, speaker, split)
            if transcripts and recording not in labels.faulty and recording not in labels.timed:
                said = transcripts.utterances_of(recording, speaker, split)
                own = with_corrections(said, [s for u in own for s in u.segments], log) or own
            utterances += own
    labels.conclude()
    log.problems.sort(key=lambda problem: str(problem.path))
    if not files.label_files:
        _require_most_transcribed(utterances, files)
    is_empty = not any(u.segments or u.transcript for u in utterances) and not log.problems
    if is_empty and all(map(is_ours, files.label_files.values())):
        return None
    corpus = TimedCorpus(
        files.root,
        _layout(utterances, files.label_files),
        tuple(utterances),
        log.findings(),
        files.medium,
        frozenset(labels.files_read | (transcripts.files_read if transcripts else set())),
        model_labelled=frozenset(labels.model_labelled),
    )
    return with_pauses(corpus, files.settings.empty, labels.corrections.joined)


def labelled_among(
    recordings: Iterable[Path], files: CorpusFiles, log: Log, transcripts: Transcripts | None = None
) -> list[Path]:
    """Once each, those that have a label file or may have one of the `transcripts`."""
    labelled = []
    for path in distinct(recordings, log):
        if path in files.label_files or (transcripts and transcripts.may_have(path)):
            labelled.append(path)
        else:
            log.count("recordings without a label file were skipped", str(path))
    return labelled


def _require_most_transcribed(utterances: Sequence[Utterance], files: CorpusFiles) -> None:
    """A few texts among folders of recordings may be notes on clips."""
    transcribed = {u.source.path for u in utterances}
    in_folders = len({path.parent for path in files.recordings}) > 1
    is_few = 0 < len(transcribed) < len(files.recordings) / 2
    if is_few and in_folders and files.place.is_dir() and not files.settings.expects_transcripts:
        raise NoLabelsError(
            f"is a transcript, but only {len(transcribed)} of {len(files.recordings)} recordings "
            "have one. So the folders may be speakers, and are not taken for classes. If they are "
            "classes, say so with `pattern='*'`; if not, with `transcripts='words'`.",
            next(u.transcript.path for u in utterances if u.transcript),
        )


def speakers_and_splits(
    recordings: Iterable[Path], files: CorpusFiles, log: Log
) -> dict[Path, tuple[str, str]]:
    in_folder = {files.elsewhere.get(path, path): path for path in recordings}
    return {
        in_folder[path]: (folders[0] if folders else "", split)
        for path, (split, folders) in splits_and_folders(in_folder, files.root, log).items()
    }


def _layout(utterances: Sequence[Utterance], label_files: Mapping[Path, Path]) -> str:
    timed = {u.source.path for u in utterances if not u.transcript} & label_files.keys()
    kinds = " and ".join(sorted({label_files[path].suffix for path in timed}))
    if not any(u.transcript for u in utterances):
        return f"recordings with {kinds or 'timed'} labels"
    return (
        f"recordings with {kinds} labels or transcripts" if kinds else "recordings with transcripts"
    )
