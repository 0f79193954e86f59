"""TIMIT in all its layouts: the standard sets without SA, checked against the standard counts."""

import re
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.phone_sets import TIMIT, TIMIT_FOLD
from dsn_speech.core.records import Segment
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.recordings import bare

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


def _speaker_and_sentence(path: Path) -> tuple[str, str] | None:
    match = _NAME.fullmatch(f"{path.absolute().parent.name}/{bare(path).name}".lower())
    return (match[1], match[2]) if match else None


def is_timit(pairs: dict[Path, Path]) -> bool:
    return all(_speaker_and_sentence(a) and b.suffix.lower() == ".phn" for a, b in pairs.items())


def select(corpus: Corpus, pairs: dict[Path, Path]) -> dict[Path, Path]:
    """Each SI and SX sentence once. Everyone reads the SA sentences, so they flatter any score."""
    chosen: dict[tuple[str, str], Path] = {}
    for path in pairs:
        if not (name := _speaker_and_sentence(path)):
            corpus.left_out["recordings that are not TIMIT's were skipped"].append(str(path))
        elif name[1].startswith("sa"):
            corpus.left_out["SA sentences were left out"].append(str(path))
        elif chosen.setdefault(name, path) != path:
            corpus.left_out["second copies were skipped"].append(str(path))
    if not chosen:
        raise DsnError(
            "holds no TIMIT sentences, such as TRAIN/DR1/FCJF0/SX37.WAV with SX37.PHN. "
            "Give the folder above TRAIN and TEST.",
            corpus.root,
        )
    return {path: pairs[path] for path in chosen.values()}


def apply_protocol(corpus: Corpus, pairs: dict[Path, Path]) -> None:
    """Give the utterances TIMIT's ids, phones and sets."""
    corpus.inventory, corpus.fold = TIMIT, dict(TIMIT_FOLD)
    utterances = []
    for u in corpus.utterances:
        speaker, sentence = _speaker_and_sentence(u.source.path) or ("", "")
        split = "dev" if speaker in DEV_SPEAKERS else "test" if speaker in CORE_SPEAKERS else ""
        split = split or ("unused" if u.split == "test" else "train")
        with corpus.checking():
            segments = tuple(_timit_phone(s, pairs[u.source.path]) for s in u.segments)
            utterances.append(
                replace(
                    u, id=f"{speaker}_{sentence}", speaker=speaker, split=split, segments=segments
                )
            )
    corpus.utterances = sorted(utterances, key=lambda u: u.id)
    if corpus.split("dev") and corpus.split("test"):
        for u in corpus.split("unused"):
            corpus.left_out["TEST sentences outside the dev and core sets were left out"].append(
                u.id
            )
        corpus.utterances = [u for u in corpus.utterances if u.split != "unused"]
        _check_counts(corpus)
    else:
        corpus.utterances = [replace(u, split="") for u in corpus.utterances]
        corpus.notes.append(
            "This is not the full TIMIT: its dev or core test speakers are missing, so it is "
            "split by speaker. Its scores do not compare with published ones."
        )


def _timit_phone(segment: Segment, path: Path) -> Segment:
    phone = segment.label.lower()
    if phone not in TIMIT:
        cause = f"{segment.label[:40]!r} is not one of TIMIT's 61 phones. {suggest(phone, TIMIT)}"
        raise DsnError(cause, path, segment.line)
    return segment if phone == segment.label else replace(segment, label=phone)


def _check_counts(corpus: Corpus) -> None:
    differences = []
    for split, standard in _STANDARD.items():
        utterances, labels = corpus.split(split), corpus.label_counts(split)
        found = len({u.speaker for u in utterances}), len(utterances), labels.total() - labels["q"]
        differences += [
            f"{split} has {have} {what}, not {want}"
            for what, have, want in zip(
                ("speakers", "utterances", "tokens"), found, standard, strict=True
            )
            if want not in (None, have)
        ]
    if differences:
        corpus.notes.append(
            f"This is not the full TIMIT: {'; '.join(differences)}. "
            "Its scores do not compare with published ones."
        )
    else:
        corpus.notes.append("TIMIT's train, dev and core test sets match the standard counts.")
        corpus.set_names = {"dev": "TIMIT dev", "test": "TIMIT core test"}
