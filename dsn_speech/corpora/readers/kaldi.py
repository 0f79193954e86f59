"""Kaldi data directories, with timed labels in a CTM or transcripts in `text`."""

import re
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.records import Segment, Source, Transcript, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.folders import note_splits, splits_named
from dsn_speech.corpora.labels import checked
from dsn_speech.corpora.pauses import with_pauses
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.timed import TimedCorpus
from dsn_speech.formats import audio, kaldi
from dsn_speech.formats.kaldi import Span
from dsn_speech.formats.ours import is_ours

# As Kaldi's extract-segments allows.
_OVERSHOOT_SECONDS = 0.5
_POSITION = re.compile(r"(?<=.)_[BIES]$")
_TABLES = ("wav.scp", "text", "segments", "utt2spk", "reco2file_and_channel", "phones.txt")

Labels = dict[str, list[Segment]]


def read_kaldi(files: CorpusFiles, *, timed: bool = True) -> Corpus | None:
    """A data directory's split is the first that its path names. Only if `timed` is a CTM read."""
    folders = _data_directories(files.others)
    if not folders or not files.may_be_timed or files.settings.layout not in ("auto", "kaldi"):
        return None
    log = Log()
    paths = {folder: folder.relative_to(files.root).parts for folder in folders}
    splits = splits_named({name for path in paths.values() for name in path})
    names = {
        folder: next((name for name in path if name in splits), folder.name)
        for folder, path in paths.items()
    }
    note_splits(set(names.values()), splits, log)
    utterances = []
    tables = set()
    for folder, name in names.items():
        with log.checking():
            texts = _transcripts(folder / "text", files)
            ctm = _ctm_in(folder, has_texts=bool(texts)) if timed else None
            tables |= {ctm or folder, *(folder / table for table in _TABLES)}
            utterances += _read_directory(folder, ctm, texts, splits.get(name, ""), files, log)
    files.count_unlisted(utterances, log)
    corpus = TimedCorpus(
        files.root,
        f"a Kaldi data directory with {'a CTM' if any(u.segments for u in utterances) else 'text'}",
        tuple(utterances),
        log.findings(),
        files.medium,
        frozenset(tables),
    )
    return with_pauses(corpus, files.settings.empty)


def _data_directories(files: Sequence[Path]) -> list[Path]:
    """Folders with a wav.scp, but not the split2/1 copies that Kaldi makes inside them."""
    folders = [path.parent for path in files if path.name == "wav.scp"]
    return [folder for folder in folders if not set(folder.parents) & set(folders)]


def _transcripts(table: Path, files: CorpusFiles) -> dict[str, Transcript]:
    if not files.may_be_transcribed or not table.is_file():
        return {}
    rows = kaldi.read_table(table, files.settings.encoding, empty=True)
    return {name: Transcript(text, table, line) for name, (line, text) in rows.items() if text}


def _read_directory(
    folder: Path,
    ctm: Path | None,
    texts: Mapping[str, Transcript],
    split: str,
    files: CorpusFiles,
    log: Log,
) -> list[Utterance]:
    table = folder / "segments"
    encoding = files.settings.encoding
    sources = kaldi.read_wav_scp(folder / "wav.scp", encoding)
    spans = {name: Span(name) for name in sources}
    if table.exists():
        spans = kaldi.read_segments(table, encoding)
    speakers = {}
    if (folder / "utt2spk").exists():
        rows = kaldi.read_table(folder / "utt2spk", encoding)
        # An utterance that is its own speaker is Kaldi's way to say "unknown".
        speakers = {name: speaker for name, (_, speaker) in rows.items() if speaker != name}
    recordings = {}
    if (folder / "reco2file_and_channel").exists():
        recordings = kaldi.read_reco2file(folder / "reco2file_and_channel", encoding)
    sides = {name: side for (_, side), name in recordings.items()}
    labels = _read_labels(ctm, recordings, encoding, log) if ctm else {}
    for name in sorted(labels.keys() - spans.keys() - sources.keys()):
        log.count("CTM ids without a recording were skipped", name)
    utterances = []
    for name, span in sorted(spans.items()):
        with log.checking():
            if span.recording not in sources:
                raise DsnError(
                    f"recording {span.recording!r} is not in wav.scp. Add it.", table, span.line
                )
            source = sources[span.recording]
            channel = _channel(source, span, sides.get(span.recording), files.settings)
            source = replace(source, start=span.start, end=span.end, channel=channel)
            length = _length(source, span, table)
            own = labels.get(name, [])
            if table.exists() and not _counts_from_utterance(name, span, own):
                own = _within(labels.get(span.recording, []), span.start, span.start + length)
            segments = checked(own, length, ctm or folder, log)
            path = (folder.relative_to(files.root) / name).as_posix()
            speaker = speakers.get(name, "")
            text = None if segments else texts.get(name)
            utterances.append(Utterance(path, source, 0.0, length, segments, speaker, split, text))
    return utterances


def _ctm_in(folder: Path, *, has_texts: bool) -> Path | None:
    named = (p for p in folder.iterdir() if p.name.lower().rpartition(".")[2] == "ctm")
    found = sorted(path for path in named if not is_ours(path))
    found = [path for path in found if "phon" in path.name.lower()] or found
    if not found and has_texts:
        return None
    if len(found) != 1:
        raise DsnError(
            f"holds {len(found)} CTM files, besides any of dsn-speech's own predictions. "
            "Timed labels need exactly one, or one named phones.ctm. Transcripts go in a file "
            "named text.",
            folder,
        )
    return found[0]


def _read_labels(
    ctm: Path, recordings: Mapping[tuple[str, str], str], encoding: str, log: Log
) -> Labels:
    """By utterance or recording id. `recordings` has the ids of the CTM's files and channels."""
    labels: Labels = {}
    for (file, channel), segments in kaldi.read_ctm(ctm, encoding).items():
        name = recordings.get((file, channel), file)
        if name in labels:
            raise DsnError(
                f"{name!r} is on two channels. Give each its own recording id, and list them in "
                "reco2file_and_channel.",
                ctm,
                segments[0].line,
            )
        labels[name] = segments
    names = _phone_names({s.label for own in labels.values() for s in own}, ctm, encoding, log)
    return {name: [replace(s, label=names[s.label]) for s in own] for name, own in labels.items()}


def _phone_names(labels: Collection[str], ctm: Path, encoding: str, log: Log) -> Mapping[str, str]:
    """Kaldi writes a phone as its number, or with its position in the word: AH_B, AH_E."""
    names = {label: label for label in labels}
    if all(map(str.isdigit, labels)) and (table := ctm.with_name("phones.txt")).exists():
        numbered = {number: name for name, (_, number) in kaldi.read_table(table, encoding).items()}
        names = {label: numbered.get(label, label) for label in labels}
    if 2 * sum(bool(_POSITION.search(name)) for name in names.values()) >= len(names) > 0:
        log.note(f"{ctm}: word position suffixes (_B, _I, _E, _S) were dropped.")
        names = {label: _POSITION.sub("", name) for label, name in names.items()}
    return names


def _channel(source: Source, span: Span, side: str | None, settings: CorpusSettings) -> int | None:
    """What the tables choose, in the order in which Kaldi applies them, or else the user's."""
    for chosen in (source.channel, span.channel):
        if chosen is not None:
            return chosen
    if settings.channel or side not in ("A", "B") or audio.probe(source).channels == 1:
        return settings.channel_index
    return "AB".index(side)


def _length(source: Source, span: Span, table: Path) -> float:
    duration = audio.probe(source).duration
    end = duration if span.end is None else span.end
    if not 0 <= span.start < min(end, duration) or end > duration + _OVERSHOOT_SECONDS:
        cause = f"runs from {span.start:g} s to {end:g} s of a {duration:g} s recording."
        raise DsnError(f"{cause} Fix the times.", table, span.line)
    return min(end, duration) - span.start


def _counts_from_utterance(name: str, span: Span, labels: Sequence[Segment]) -> bool:
    """A CTM counts from the start of what it names. If one id names both, the times tell."""
    if not labels or name != span.recording:
        return bool(labels)
    fit = span.end is None or labels[-1].end <= span.end - span.start + LABEL_OVERRUN_SECONDS
    return fit and labels[0].start < span.start


def _within(segments: list[Segment], start: float, end: float) -> list[Segment]:
    first, last = (bisect_left(segments, time, key=lambda s: s.middle) for time in (start, end))
    return [
        replace(s, start=max(s.start, start) - start, end=min(s.end, end) - start)
        for s in segments[first:last]
    ]
