"""The alignments that a run made of its transcripts, as TextGrids in its folder."""

from collections.abc import Sequence
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import with_ending
from dsn_speech.core.progress import Progress
from dsn_speech.formats.ledger import Ledger
from dsn_speech.formats.predictions import write_prediction
from dsn_speech.formats.whereabouts import note_recording
from dsn_speech.tasks.phones.aligning.predictions import file_prediction, has_several_speakers
from dsn_speech.tasks.phones.aligning.transcripts import Aligned
from dsn_speech.workflows.labelling.inputs import names_in_corpus


def save_alignments(files: Sequence[Sequence[Aligned]], folder: Path, progress: Progress) -> None:
    """A transcript that does not fit gets none. An earlier run's file stays, if it was edited."""
    utterances = [own.utterance for file in files for own in file]
    names = names_in_corpus(utterances)
    by_name = has_several_speakers(utterances)
    ledger = Ledger()
    for aligned in files:
        if not any(own.alignment.belongs() for own in aligned):
            continue
        recording = aligned[0].utterance.source.path
        path = with_ending(folder / names[recording], ".TextGrid")
        text = write_prediction(file_prediction(aligned, by_name=by_name), "textgrid")
        try:
            ledger.write(path, text, overwrite=True)
            note_recording(path, recording)
        except DsnError:
            progress.say(f"{path} has been edited, so it is left as it is")
    if files:
        progress.say(f"the transcripts' alignments are in {folder}")
