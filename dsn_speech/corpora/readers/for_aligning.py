"""Every transcript of a corpus or of one recording, whether or not it has timed labels too."""

import os
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Source, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.media import Medium
from dsn_speech.corpora.pairing import LABEL_SUFFIXES
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.readers.kaldi import read_kaldi
from dsn_speech.corpora.readers.transcribed import Transcripts
from dsn_speech.corpora.recordings import distinct
from dsn_speech.formats.transcripts import given_transcript, is_transcript_table

_WHERE = (
    "Put its text in a .txt or .lab file of the same name, or in a tier of utterances in a "
    "TextGrid or ELAN file."
)
_LAYOUTS = "LibriSpeech, Common Voice's tables and Kaldi's text are read too."


def read_transcribed(
    place: Path, text: str | None, settings: CorpusSettings, medium: Medium
) -> Corpus:
    """`text` is one recording's transcript, or names a file of it."""
    if not os.path.exists(place):  # noqa: PTH110 (Path.exists fails on a long name)
        raise DsnError("no such file or folder. Check the path.", place)
    if place.suffix.lower() in LABEL_SUFFIXES and place.is_file():
        raise DsnError(
            "is not a recording. Give the one that it lies beside, or its folder.", place
        )
    is_corpus = place.is_dir() or is_transcript_table(place)
    if text is not None:
        if is_corpus:
            raise DsnError(
                "is not one recording, so its transcripts are files. Drop `text`.", place
            )
        source = Source(place, channel=settings.channel_index)
        whole = Utterance(place.stem, source, 0.0, medium.extent(source).duration, ())
        return Corpus(
            place.parent,
            "",
            (replace(whole, transcript=given_transcript(text, settings.encoding)),),
        )
    files = (CorpusFiles.below if is_corpus else CorpusFiles.around)(place, settings, medium)
    corpus = (is_corpus and read_kaldi(files, timed=False)) or _beside_or_listed(files)
    transcribed = [u for u in corpus.utterances if u.transcript]
    if not transcribed and not corpus.findings.problems:
        if not is_corpus:
            raise DsnError(f"has no transcript. Give `text`, or its phones. Or: {_WHERE}", place)
        if not files.recordings and not files.elsewhere:
            files.refuse_stray_labels()
        raise DsnError(f"holds no recording with a transcript. {_WHERE} {_LAYOUTS}", place)
    return corpus.holding(transcribed)


def _beside_or_listed(files: CorpusFiles) -> Corpus:
    log = Log()
    transcripts = Transcripts(files, log, only_splits=False)
    utterances = []
    for recording in distinct([*files.recordings, *files.elsewhere], Log()):
        with log.checking():
            own = transcripts.utterances_of(recording) if transcripts.may_have(recording) else []
            if not own:
                log.count("recordings without a transcript were skipped", str(recording))
            utterances += own
    return Corpus(files.root, "", tuple(utterances), log.findings(), files.medium)
