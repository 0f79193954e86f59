"""Which recordings `classify` and `align` read, and a distinct name for each one's outputs."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import real_path
from dsn_speech.core.records import Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.folders import shared_depth
from dsn_speech.corpora.media import Medium
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.readers.kaldi import read_kaldi
from dsn_speech.corpora.readers.transcribed import Transcripts
from dsn_speech.corpora.recordings import bare
from dsn_speech.formats.text import name_key


@dataclass(frozen=True)
class Inputs:
    """Each recording once, with a distinct name for its outputs, and what else was found.

    Attributes:
        beside, elsewhere: As in `CorpusFiles`, if labels were asked for.
        in_tables: Each recording's utterances, where a corpus's tables give labels or text.
    """

    names: dict[Path, Path]
    faults: list[DsnError]
    others: dict[Path, list[Path]]
    beside: dict[Path, list[Path]]
    elsewhere: set[Path]
    in_tables: dict[Path, list[Utterance]]

    def notes(self, read: Collection[Path]) -> list[str]:
        """For each folder, a count of its other files, less those that are `read` as labels."""
        notes = []
        for folder, others in self.others.items():
            kinds = Counter(path.suffix or "no extension" for path in others if path not in read)
            if kinds:
                notes.append(
                    f"{folder}: {kinds.total()} other files are not recordings, and were passed "
                    f"over ({', '.join(f'{n} {suffix}' for suffix, n in kinds.most_common(5))})"
                )
        return notes


def find_recordings(
    places: Sequence[Path], reading: CorpusSettings, medium: Medium, *, with_labels: bool
) -> Inputs:
    """`places` are recordings, and folders of them or, `with_labels`, of their labels."""
    found: list[tuple[Path, Path]] = []
    inputs = Inputs({}, [], {}, {}, set(), defaultdict(list))
    for place in places:
        if not os.path.isdir(place):  # noqa: PTH112 (Path.is_dir fails on a long name)
            found.append((place, Path(place.stem)))
            continue
        files = CorpusFiles.below(place, replace(reading, empty="ignore"), medium)
        inputs.others[place] = list(files.others)
        in_folder = {path: path for path in files.recordings}
        names = {}
        if with_labels:
            in_folder |= files.elsewhere
            inputs.beside.update(files.beside)
            inputs.elsewhere.update(files.elsewhere)
            names = _from_kaldi(files, inputs)
            if not names and files.may_be_transcribed:
                inputs.in_tables.update(_transcripts_in_tables(files))
        own = names or {
            path: at.relative_to(place).with_suffix("") for path, at in in_folder.items()
        }
        found += own.items()
        if not own:
            inputs.faults.append(DsnError("holds no recordings. Check the folder.", place))
    seen = set()
    for path, name in found:
        if path.absolute() not in seen:
            inputs.names[path] = name
            seen.add(path.absolute())
    _tell_apart(inputs.names)
    return inputs


def _from_kaldi(files: CorpusFiles, inputs: Inputs) -> dict[Path, Path]:
    """The names of the recordings that it lists, if it is a Kaldi directory with any."""
    corpus = read_kaldi(files)
    if not corpus or not corpus.utterances:
        return {}
    inputs.faults.extend(corpus.findings.problems)
    inputs.others[files.place] = [path for path in files.others if path not in corpus.files_read]
    for u in corpus.utterances:
        inputs.in_tables[u.source.path].append(u)
    return names_in_corpus(corpus.utterances)


def _transcripts_in_tables(files: CorpusFiles) -> dict[Path, list[Utterance]]:
    """A recording that cannot be read has none, and is named when it is classified."""
    log = Log()
    transcripts = Transcripts(files, log, only_splits=False)
    found = {}
    for recording in transcripts.listed:
        with log.checking():
            found[recording] = transcripts.utterances_of(recording)
    return found


def names_in_corpus(utterances: Iterable[Utterance]) -> dict[Path, Path]:
    """Each recording's name, in the folder that its first utterance's id gives."""
    names: dict[Path, Path] = {}
    for u in utterances:
        if (path := u.source.path) not in names:
            # After the recording's name, an id may have a speaker's, which is any text.
            folders = Path(u.id.partition(f"{bare(path).name}#")[0] + "_").parts[:-1]
            names[path] = Path(*(name for name in folders if name.strip("./\\")), path.stem)
    _tell_apart(names)
    return names


def _tell_apart(names: dict[Path, Path]) -> None:
    """Clashing names keep their folders, then their extensions, and at last get a number."""

    def clashing() -> list[Path]:
        uses = Counter(name_key(str(name)) for name in names.values())
        return [path for path, name in names.items() if uses[name_key(str(name))] > 1]

    folders = {path: real_path(path.parent).parts[1:] for path in clashing()}
    shared = shared_depth(list(folders.values()))
    for path, own in folders.items():
        names[path] = Path(*own[shared:], path.stem)
    for path in clashing():
        names[path] = names[path].with_name(path.name)
    for number, path in enumerate(clashing(), start=1):
        names[path] = names[path].with_name(f"{path.name}-{number}")
