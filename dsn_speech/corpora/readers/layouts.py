"""Which readers try a corpus, and in what order."""

from collections.abc import Callable
from dataclasses import dataclass

from dsn_speech.corpora.corpus import Corpus, NoLabelsError
from dsn_speech.corpora.pairing import unread_annotation
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.readers.kaldi import read_kaldi
from dsn_speech.corpora.readers.labelled import read_labelled
from dsn_speech.corpora.readers.manifests import manifests_in, read_manifests, refuse_other_tables
from dsn_speech.corpora.readers.named_clips import read_named_clips
from dsn_speech.corpora.readers.timit import read_timit

Reader = Callable[[CorpusFiles], Corpus | None]

LAYOUTS_IN_WORDS = """These layouts are read:
  phones: [train|dev|test/]SPEAKER/x.wav with x.phn, x.TextGrid, x.eaf, x.lab or a timed x.txt
          the same with a transcript: plain text in x.txt or x.lab, or a tier of utterances
          TIMIT; LibriSpeech; Common Voice; a Kaldi data directory (wav.scp, and a CTM or text)
          your own features: x.npy in place of x.wav, with the recipe key features.kind=npy
  clips:  CLASS/x.wav; a CSV manifest with path and label columns
          one keyword alone, as KEYWORD/x.wav, for `train()` with `classes='words'`
          labels in the file names, with `pattern='{label}_{speaker}_*'`"""


@dataclass(frozen=True)
class Layouts:
    """The first of `readers` to return a corpus wins. `wanted` says what they look for."""

    wanted: str
    readers: tuple[Reader, ...]


def _refuse_unread_annotations(files: CorpusFiles) -> None:
    """Annotated recordings lie in speakers' folders, which must not be taken for classes."""
    if not files.may_be_timed or not files.recordings or manifests_in(files):
        return
    if path := unread_annotation(files.recordings, files.others):
        raise NoLabelsError(
            "is a transcript or labels that do not lie beside their recording under its name, "
            "or are not read. So the folders may be speakers, and are not taken for "
            f"classes; if they are classes, say so with `pattern='*'`. {LAYOUTS_IN_WORDS}",
            path,
        )


TIMED_LAYOUTS = Layouts("labels for phones", (read_kaldi, read_timit, read_labelled))
CLIP_LAYOUTS = Layouts("labels for clips", (read_manifests, read_named_clips, refuse_other_tables))
ALL_LAYOUTS = Layouts(
    "labels", (*TIMED_LAYOUTS.readers, _refuse_unread_annotations, *CLIP_LAYOUTS.readers)
)
