"""TIMIT in all its layouts: the standard sets without SA, checked against the standard counts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.phone_sets import TIMIT, TIMIT_FOLD
from dsn_speech.core.records import Segment, Utterance
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.readers.labelled import labelled_among, speakers_and_splits
from dsn_speech.corpora.readers.timed_labels import TimedLabels
from dsn_speech.corpora.recordings import bare
from dsn_speech.corpora.timed import TimedCorpus

DEV_SPEAKERS = frozenset(
    """fadg0 faks0 fcal1 fcmh0 fdac1 fdms0 fdrw0 fedw0 fgjd0 fjem0 fjmg0 fjsj0 fkms0 fmah0 fmml0
    fnmr0 frew0 fsem0 majc0 mbdg0 mbns0 mbwm0 mcsh0 mdlf0 mdls0 mdvc0 mers0 mgjf0 mglb0 mgwt0
    mjar0 mjfc0 mjsw0 mmdb1 mmdm2 mmjr0 mmwh0 mpdf0 mrcs0 mreb0 mrjm4 mrjr0 mroa0 mrtk0 mrws1
    mtaa0 mtdt0 mteb0 mthc0 mwjg0""".split()  # noqa: SIM905
)
CORE_SPEAKERS = frozenset(
    """mdab0 mwbt0 felc0 mtas1 mwew0 fpas0 mjmp0 mlnt0 fpkt0 mlll0 mtls0 fjlm0 mbpm0 mklt0 fnlp0
    mcmj0 mjdh0 fmgd0 mgrt0 mnjm0 fdhc0 mjln0 mpam0 fmld0""".split()  # noqa: SIM905
)
# Speakers, utterances, and reference tokens other than q.
_STANDARD = {"train": (462, 3696, None), "dev": (50, 400, 15057), "test": (24, 192, 7215)}
_NAME = re.compile(r"(?:dr[1-8]-)?([fm][a-z]{3}[0-9])/(s[aix][0-9]+)")


class NotTimitError(DsnError):
    """The settings ask for TIMIT, and the corpus is another."""


def _speaker_and_sentence(path: Path) -> tuple[str, str] | None:
    match = _NAME.fullmatch(f"{path.absolute().parent.name}/{bare(path).name}".lower())
    return (match[1], match[2]) if match else None


def read_timit(files: CorpusFiles) -> Corpus | None:
    layout = files.settings.layout
    if not files.label_files or layout not in ("auto", "timit"):
        return None
    if layout == "auto" and not _is_timit(files.label_files):
        return None
    log = Log()
    pairs = {path: files.label_files[path] for path in labelled_among(files.recordings, files, log)}
    chosen = _select(pairs, files.root, log)
    labels = TimedLabels(chosen, files, "", log)
    found = []
    for path, (speaker, split) in speakers_and_splits(chosen, files, log).items():
        with log.checking():
            found += labels.utterances_of(path, speaker, split)
    labels.conclude()
    # A few strange labels are mistakes. If most sentences have some, they are meant.
    strange = sum(any(s.label.lower() not in TIMIT for s in u.segments) for u in found)
    is_relabelled = 2 * strange > len(found)
    utterances = []
    for u in found:
        with log.checking():
            utterances.append(u if is_relabelled else _in_timit_phones(u, pairs[u.source.path]))
    corpus = TimedCorpus(
        files.root,
        "TIMIT",
        tuple(sorted(map(_with_timit_names, utterances), key=lambda u: u.id)),
        log.findings(),
        files.medium,
        frozenset({*pairs.values(), *labels.files_read}),
    )
    if is_relabelled:
        return _with_sets(corpus).noted("Its labels are not TIMIT's 61 phones, so none are folded.")
    return _with_sets(replace(corpus, inventory=TIMIT, fold=TIMIT_FOLD))


def _is_timit(pairs: dict[Path, Path]) -> bool:
    return all(
        _speaker_and_sentence(recording) and labels.suffix.lower() == ".phn"
        for recording, labels in pairs.items()
    )


def _select(pairs: dict[Path, Path], root: Path, log: Log) -> dict[Path, Path]:
    """Each SI and SX sentence once. Everyone reads the SA sentences, so they flatter any score."""
    chosen: dict[tuple[str, str], Path] = {}
    for path in pairs:
        if not (name := _speaker_and_sentence(path)):
            log.count("recordings that are not TIMIT's were skipped", str(path))
        elif name[1].startswith("sa"):
            log.count("SA sentences were left out", str(path))
        elif chosen.setdefault(name, path) != path:
            log.count("second copies were skipped", str(path))
    if not chosen:
        raise NotTimitError(
            "holds no TIMIT sentences, such as TRAIN/DR1/FCJF0/SX37.WAV with SX37.PHN. "
            "Give the folder above TRAIN and TEST.",
            root,
        )
    return {path: pairs[path] for path in chosen.values()}


def _with_timit_names(utterance: Utterance) -> Utterance:
    speaker, sentence = _speaker_and_sentence(utterance.source.path) or ("", "")
    return replace(utterance, id=f"{speaker}_{sentence}", speaker=speaker)


def _standard_set(utterance: Utterance) -> str:
    if utterance.speaker in DEV_SPEAKERS:
        return "dev"
    if utterance.speaker in CORE_SPEAKERS:
        return "test"
    return "unused" if utterance.split == "test" else "train"


def _in_timit_phones(utterance: Utterance, label_file: Path) -> Utterance:
    segments = tuple(_timit_phone(s, label_file) for s in utterance.segments)
    return replace(utterance, segments=segments)


def _timit_phone(segment: Segment, path: Path) -> Segment:
    phone = segment.label.lower()
    if phone not in TIMIT:
        cause = f"{segment.label[:40]!r} is not one of TIMIT's 61 phones. {suggest(phone, TIMIT)}"
        raise DsnError(cause, path, segment.line)
    return segment if phone == segment.label else replace(segment, label=phone)


def _with_sets(given: Corpus) -> Corpus:
    """The standard ones. Without them, a dev folder shows that the user has chosen the sets."""
    corpus = given.holding(replace(u, split=_standard_set(u)) for u in given.utterances)
    if not corpus.split("dev") or not corpus.split("test"):
        if given.split("dev"):
            how = "as its folders say"
        else:
            how = "by speaker"
            given = given.holding(replace(u, split="") for u in given.utterances)
        return given.noted(
            "This is not the full TIMIT: its dev or core test speakers are missing, so it is "
            f"split {how}. Its scores do not compare with published ones."
        )
    log = Log()
    for u in corpus.split("unused"):
        log.count("TEST sentences outside the dev and core sets were left out", u.id)
    corpus = corpus.holding(u for u in corpus.utterances if u.split != "unused").logged(log)
    if differences := list(_differences_from_standard(corpus)):
        return corpus.noted(
            f"This is not the full TIMIT: {'; '.join(differences)}. "
            "Its scores do not compare with published ones."
        )
    corpus = replace(corpus, set_names={"dev": "TIMIT dev", "test": "TIMIT core test"})
    return corpus.noted("TIMIT's train, dev and core test sets match the standard counts.")


def _differences_from_standard(corpus: Corpus) -> Iterator[str]:
    for split, standard in _STANDARD.items():
        labels = corpus.label_counts(split)
        found = {
            "speakers": len(corpus.speakers(split)),
            "utterances": len(corpus.split(split)),
            "tokens": labels.total() - labels["q"],
        }
        for (what, count), expected in zip(found.items(), standard, strict=True):
            if expected not in (None, count):
                yield f"{split} has {count} {what}, not {expected}"
