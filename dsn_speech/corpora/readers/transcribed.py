"""Recordings with a transcript: in a file beside each, in a tier, or in a corpus's table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.records import Transcript, Utterance
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.folders import note_splits, splits_named
from dsn_speech.corpora.label_files import read_label_file
from dsn_speech.corpora.labels import checked
from dsn_speech.corpora.pairing import is_plain_transcript
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.recordings import bare
from dsn_speech.corpora.sentences import holds_utterances, spoken, utterance_tiers
from dsn_speech.corpora.turns import speakers_sources
from dsn_speech.formats.kaldi import read_table
from dsn_speech.formats.ours import is_ours
from dsn_speech.formats.text import name_key
from dsn_speech.formats.tiers import TRANSCRIPT, Tier
from dsn_speech.formats.transcripts import (
    TranscriptRow,
    is_transcript_table,
    read_transcript,
    read_transcript_table,
)

_TIERS_UNREAD = "other tiers of sentences were not read. Name all the speakers' with `tier`"


class Transcripts:
    """Finds each recording's. `listed` has those in tables, and `files_read` the files used.

    Args:
        only_splits: Where some tables are named like splits, read no others. Common Voice's others
            hold the same speakers, and clips that its volunteers did not accept.
    """

    def __init__(self, files: CorpusFiles, log: Log, *, only_splits: bool):
        self._files = files
        self._log = log
        self.files_read: set[Path] = set()
        self.listed = _in_librispeech(files, log) | _in_tables(files, log, only_splits)

    def may_have(self, recording: Path) -> bool:
        return recording in self.listed or bool(self._files.beside.get(recording))

    def utterances_of(self, recording: Path, speaker: str = "", split: str = "") -> list[Utterance]:
        """Timed sentences come first, then a transcript of the whole, and last any other tier."""
        files = self._files
        source = files.source_of(recording)
        extent = files.medium.extent(source)
        whole = Utterance(
            files.name_of(recording), source, 0.0, extent.duration, (), speaker, split
        )
        others = [path for path in files.beside.get(recording, ()) if not is_ours(path)]
        plain = sorted(filter(is_plain_transcript, others), key=lambda path: path.suffix.lower())
        in_doubt: list[Utterance] = []
        for path in others:
            if path in plain or path.suffix.lower() in (".phn", ".lab"):
                continue
            file = read_label_file(path, extent, files.settings.encoding)
            tiers = [file.tidied(tier) for tier in file.own_tiers]
            name = files.settings.tier if {t.kind for t in tiers} != {TRANSCRIPT} else ""
            is_sure = bool(name) or any(map(holds_utterances, tiers))
            if is_sure or not (plain or in_doubt or recording in self.listed):
                chosen = utterance_tiers(tiers, name, path)
                in_doubt = self._turns(whole, chosen, path)
                for tier in tiers if not name else ():
                    if tier not in chosen and holds_utterances(tier):
                        self._log.count(_TIERS_UNREAD, f"{tier.name!r} in {path}")
            if is_sure and in_doubt:
                return self._used(in_doubt)
        for path in plain:
            if (transcript := read_transcript(path, files.settings.encoding)).text:
                return self._used([replace(whole, transcript=transcript)])
        if recording in self.listed:
            row, listed_split = self.listed[recording]
            listed = replace(whole, speaker=row.speaker or speaker, split=listed_split or split)
            if row.transcript.text:
                return self._used([replace(listed, transcript=row.transcript)])
        return self._used(in_doubt)

    def _used(self, utterances: list[Utterance]) -> list[Utterance]:
        self.files_read |= {
            u.transcript.path for u in utterances if u.transcript and u.transcript.path
        }
        return utterances

    def _turns(self, whole: Utterance, tiers: Sequence[Tier], path: Path) -> list[Utterance]:
        """As in the Montreal Forced Aligner, each of several tiers is a speaker of its name."""
        said = {
            tier.speaker or tier.name: checked(spoken(tier.segments), whole.end, path, self._log)
            for tier in tiers
        }
        if len(said) == 1:
            said = {whole.speaker or tiers[0].speaker: said.popitem()[1]}
        spans = {speaker: [(s.start, s.end) for s in own] for speaker, own in said.items()}
        sources = dict.fromkeys(said, whole.source)
        if len(said) > 1 and whole.source.channel is None:
            sources = speakers_sources(whole.source, spans)
        return [
            Utterance(
                f"{whole.id}#{speaker}@{s.start:.2f}"
                if len(said) > 1
                else f"{whole.id}@{s.start:.2f}",
                sources[speaker],
                s.start,
                s.end,
                (),
                speaker,
                whole.split,
                Transcript(s.label, path, s.line),
            )
            for speaker, own in said.items()
            for s in own
        ]


Listed = dict[Path, tuple[TranscriptRow, str]]


def _in_librispeech(files: CorpusFiles, log: Log) -> Listed:
    """Each chapter's folder has a table, and each id starts with its speaker."""
    tables = [path for path in files.others if path.name.lower().endswith(".trans.txt")]
    by_name = _by_name(files.recordings if tables else ())
    listed = {}
    for table in tables:
        with log.checking():
            for name, (line, text) in read_table(
                table, files.settings.encoding, empty=True
            ).items():
                row = TranscriptRow(name, name.split("-")[0], Transcript(text, table, line))
                for recording in _found(by_name, [table.parent / name], row, log):
                    listed[recording] = row, ""
    return listed


def _in_tables(files: CorpusFiles, log: Log, only_splits: bool) -> Listed:
    at_top = [path for path in files.others if path.parent == files.root]
    tables = [path for path in at_top if is_transcript_table(path) and not is_ours(path)]
    splits = splits_named([path.stem for path in tables])
    if only_splits:
        accepted = [path for path in tables if path.stem.lower() != "invalidated"]
        tables = [path for path in tables if path.stem in splits] or accepted
        note_splits([path.stem for path in tables], splits, log)
    by_name = _by_name(files.recordings if tables else ())
    listed: Listed = {}
    for table in tables:
        with log.checking():
            for row in read_transcript_table(table, files.settings.encoding):
                places = [bare(files.root / folder / row.path) for folder in ("", "clips")]
                for recording in _found(by_name, places, row, log):
                    listed.setdefault(recording, (row, splits.get(table.stem, "")))
    return listed


def _by_name(recordings: Iterable[Path]) -> dict[str, list[Path]]:
    """Without extensions, since a corpus's audio is often converted and its tables are not."""
    by_name = defaultdict(list)
    for path in recordings:
        by_name[name_key(str(bare(path)))].append(path)
    return by_name


def _found(
    by_name: Mapping[str, list[Path]], places: Sequence[Path], row: TranscriptRow, log: Log
) -> list[Path]:
    found = next(filter(None, (by_name.get(name_key(str(place))) for place in places)), [])
    if not found:
        place = f"{row.transcript.path}:{row.transcript.line}"
        log.count("transcripts without a recording were skipped", place)
    return found
