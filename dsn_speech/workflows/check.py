"""`check`: a corpus's problems and contents, without training. It needs no torch."""

from dataclasses import asdict, dataclass
from typing import Any

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import Progress
from dsn_speech.core.terminal import Cells
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.corpora.survey import Contents, contents_by_split, look_alikes
from dsn_speech.formats import audio
from dsn_speech.workflows.display import Displayed
from dsn_speech.workflows.options import Place, as_path, corpus_settings, with_keywords_checked
from dsn_speech.workflows.progress_bar import reporter

_RARE = 5


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return str(DsnError(self.message, self.file, self.line))


@dataclass(frozen=True, repr=False)
class CorpusCheck(Displayed, Contents):
    """What a corpus holds. It cannot be trained on while it has `problems`.

    Attributes:
        task: "phones" for timed labels, or "clips".
        rare_labels: Those with under five examples.
        look_alike_labels: Groups that differ only in case, or in letters that look the same.
        splits: What train, dev and test would hold.
    """

    layout: str
    task: str
    unlabelled_minutes: float
    rare_labels: list[str]
    look_alike_labels: list[list[str]]
    splits: dict[str, Contents]
    notes: list[str]
    problems: list[Problem]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each label, with its count in all and in each split. For pandas.DataFrame."""
        return [
            {"label": label, "all": count}
            | {name: split.labels.get(label, 0) for name, split in self.splits.items()}
            for label, count in self.labels.items()
        ]

    def as_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return asdict(self)

    def lines_above(self) -> list[str]:
        return [
            *map(str, self.problems),
            f"problems: {len(self.problems)}",
            f"layout: {self.layout}",
            f"{self.utterances} utterances, {self.speakers or 'unknown'} speakers, "
            f"{self.labelled_minutes:.1f} labelled and {self.unlabelled_minutes:.1f} "
            "unlabelled minutes",
            "",
        ]

    def table(self) -> Cells:
        splits = self.splits.values()
        return [
            ["label", "all", *self.splits],
            ["(utterances or stretches)", "", *(str(split.utterances) for split in splits)],
            ["(speakers)", "", *(str(split.speakers) for split in splits)],
            *([str(cell) for cell in row.values()] for row in self.rows),
        ]

    def lines_below(self) -> list[str]:
        lines = []
        if self.rare_labels:
            lines.append("rare labels: " + ", ".join(map(repr, self.rare_labels)))
        for group in self.look_alike_labels:
            differ_only_in_case = len({label.lower() for label in group}) == 1
            spelled = map(repr if differ_only_in_case else ascii, group)
            lines.append("look-alike labels, kept apart: " + " and ".join(spelled))
        return lines + [f"note: {note}" for note in self.notes]


@with_keywords_checked
def check(
    data: Place,
    *,
    tier: str = "",
    map: Place | None = None,
    empty: str = "auto",
    pattern: str = "",
    transcripts: str = "auto",
    dictionary: Place | None = None,
    channel: int | None = None,
    encoding: str = "",
    progress: bool | Progress = True,
) -> CorpusCheck:
    """Read a corpus as training would, decode all its audio, and describe it.

    Args:
        data: A corpus's folder, or a CSV manifest.
        tier: The Praat or ELAN tier that holds the labels.
        map: A file with lines of "old new", which rename labels. A label alone is ignored.
        empty: What gaps between labels are: "silence", "ignore", or "auto" for silence where
            they are short and quiet.
        pattern: Clips' file names, such as "{label}_{speaker}_*".
        transcripts: What transcripts without times hold: "words", "phones", or "letters" that are
            phones. "auto" takes them for words if they are in the dictionary, and "none" passes
            them over.
        dictionary: A file of words and their phones, as for MFA or Kaldi. By default, CMUdict.
        channel: The only channel to read, counting from 1. By default, all are mixed.
        encoding: That of text files that are not UTF-8 or UTF-16, such as "cp1252".
        progress: Whether to show a bar in a terminal.
    """
    settings = corpus_settings(
        tier=tier,
        map=map,
        empty=empty,
        pattern=pattern,
        transcripts=transcripts,
        dictionary=dictionary,
        channel=channel,
        encoding=encoding,
    )
    with reporter(progress) as report:
        whole = _with_audio_decoded(read_corpus(as_path(data, "data"), settings), report)
    prepared = whole
    if not whole.findings.problems:
        try:
            prepared = whole.with_splits(settings, guard=0)
        except DsnError as error:  # A model can still be scored on it.
            prepared = whole.noted(f"It cannot be trained on: it {error.message}")
    contents = Contents.of(whole.utterances)
    minutes = sum(u.end - u.start for u in whole.utterances) / 60
    return CorpusCheck(
        **vars(contents),
        layout=whole.layout,
        task=whole.task,
        unlabelled_minutes=max(0.0, minutes - contents.labelled_minutes),
        rare_labels=[label for label, count in contents.labels.items() if count < _RARE],
        look_alike_labels=look_alikes(contents.labels),
        splits=contents_by_split(prepared),
        notes=prepared.findings.remarks(),
        problems=[
            Problem(str(problem.path or whole.root), problem.line, problem.message)
            for problem in whole.findings.problems
        ],
    )


def _with_audio_decoded(corpus: Corpus, progress: Progress) -> Corpus:
    log = Log()
    already_named = {problem.path for problem in corpus.findings.problems}
    sources = dict.fromkeys(u.source.whole for u in corpus.utterances)
    progress.begin("decoding", len(sources))
    for source in sources:
        if source.path not in already_named:
            with log.checking():
                audio.summarise(source)
        progress.step()
    return corpus.logged(log)
