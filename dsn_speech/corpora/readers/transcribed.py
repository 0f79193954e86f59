"""Recordings with a transcript: in a file beside each, in a tier, or in a corpus's table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from dsn_speech.core.records import Transcript, Utterance
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.label_files import LabelFile, read_label_file
from dsn_speech.corpora.labels import checked
from dsn_speech.corpora.pairing import is_plain_transcript
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.readers.transcript_tables import listed_transcripts
from dsn_speech.corpora.sentences import holds_utterances, spoken, utterance_tiers
from dsn_speech.corpora.turns import speakers_sources
from dsn_speech.formats.ours import is_ours
from dsn_speech.formats.tiers import TRANSCRIPT, Tier
from dsn_speech.formats.transcripts import read_transcript

_TIERS_UNREAD = "other tiers of sentences were not read. Name all the speakers' with `tier`"


class Transcripts:
    """Finds each recording's. `listed` has those in tables, and `files_read` the files used."""

    def __init__(self, files: CorpusFiles, log: Log, *, only_splits: bool):
        self._files = files
        self._log = log
        self.files_read: set[Path] = set()
        self.listed = listed_transcripts(files, log, only_splits=only_splits)

    def may_have(self, recording: Path) -> bool:
        return recording in self.listed or bool(self._files.beside.get(recording))

    def utterances_of(self, recording: Path, speaker: str = "", split: str = "") -> list[Utterance]:
        """Timed sentences come first, then a transcript of the whole, and last any other tier."""
        files = self._files
        source = files.source_of(recording)
        extent = files.medium.extent(source)
        name = files.name_of(recording)
        whole = Utterance(name, source, 0.0, extent.duration, (), speaker, split)
        beside = [path for path in files.beside.get(recording, ()) if not is_ours(path)]
        plain = sorted(filter(is_plain_transcript, beside), key=lambda path: path.suffix.lower())
        tiered = [
            read_label_file(path, extent, files.settings.encoding)
            for path in beside
            if path not in plain and path.suffix.lower() not in (".phn", ".lab")
        ]
        is_named = bool(files.settings.tier)
        sure = [file for file in tiered if is_named or any(map(holds_utterances, file.own_tiers))]
        candidates = chain(
            (self._in_tiers(whole, file) for file in sure),
            (_saying(whole, read_transcript(path, files.settings.encoding)) for path in plain),
            [self._in_table(whole)],
            (self._in_tiers(whole, file) for file in tiered if file not in sure),
        )
        found = next(filter(None, candidates), [])
        self.files_read |= {u.transcript.path for u in found if u.transcript and u.transcript.path}
        return found

    def _in_table(self, whole: Utterance) -> list[Utterance]:
        if whole.source.path not in self.listed:
            return []
        row, split = self.listed[whole.source.path]
        named = replace(whole, speaker=row.speaker or whole.speaker, split=split or whole.split)
        return _saying(named, row.transcript)

    def _in_tiers(self, whole: Utterance, file: LabelFile) -> list[Utterance]:
        tiers = [file.tidied(tier) for tier in file.own_tiers]
        is_our_copy = {tier.kind for tier in tiers} == {TRANSCRIPT}
        name = "" if is_our_copy else self._files.settings.tier
        chosen = utterance_tiers(tiers, name, file.path)
        for tier in tiers:
            if not name and tier not in chosen and holds_utterances(tier):
                self._log.count(_TIERS_UNREAD, f"{tier.name!r} in {file.path}")
        return self._turns(whole, chosen, file.path)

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
        turns = []
        for speaker, own in said.items():
            name = f"{whole.id}#{speaker}" if len(said) > 1 else whole.id
            voice = replace(whole, source=sources[speaker], speaker=speaker)
            for s in own:
                turn = replace(voice, id=f"{name}@{s.start:.2f}", start=s.start, end=s.end)
                turns += _saying(turn, Transcript(s.label, path, s.line))
        return turns


def _saying(utterance: Utterance, transcript: Transcript) -> list[Utterance]:
    return [replace(utterance, transcript=transcript)] if transcript.text else []
