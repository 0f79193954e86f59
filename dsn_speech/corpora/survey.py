"""Making a corpus ready to train on, and describing what it holds."""

import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import Any

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import without_trigraphs
from dsn_speech.core.records import SPLITS
from dsn_speech.core.settings import CorpusSettings, FeatureSettings
from dsn_speech.corpora.clips import keep_usable
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.layouts import cut_long_recordings, read_corpus
from dsn_speech.corpora.splits import assign_splits, choose_test_set
from dsn_speech.formats import audio

_RARE = 5
_LOOK_ALIKES = str.maketrans("ɡːˑǝ'’ˈаеорсху", "g::əʼʼʼaeopcxy")


def prepare(corpus: Corpus, settings: CorpusSettings, guard: float) -> None:
    """Refuse a corpus with problems. Otherwise cut it into utterances and give each a split."""
    corpus.require_sound()
    if corpus.task == "clips":
        keep_usable(corpus, settings.words)
    elif settings.words:
        raise DsnError("has timed labels, but corpus.words is for clips. Use --map.", corpus.root)
    if len(corpus.label_counts()) < 2:
        raise DsnError(
            f"has fewer than two usable labels. Add another. {' '.join(corpus.notes)}", corpus.root
        )
    choose_test_set(corpus, settings)
    cut_long_recordings(corpus)
    assign_splits(corpus, settings, guard)


def check(place: Path, settings: CorpusSettings) -> dict[str, Any]:
    """Read a corpus as training would, decode all its audio, and describe it."""
    corpus = read_corpus(place, settings, FeatureSettings())
    named = {problem.path for problem in corpus.problems}
    for source in dict.fromkeys(u.source.whole for u in corpus.utterances):
        with corpus.checking():
            if source.path not in named:
                audio.summarise(source)
    whole = describe(corpus)
    if not corpus.problems:
        try:
            prepare(corpus, settings, guard=0)
        except DsnError as error:  # Sound, and fit to score a model on, but too small to train one.
            corpus.notes.append(f"It cannot be trained on: it {error.message}")
    after = describe(corpus)
    return whole | {key: after[key] for key in ("splits", "notes", "problems")}


def describe(corpus: Corpus) -> dict[str, Any]:
    counts, labelled = corpus.label_counts(), sum(u.labelled_seconds for u in corpus.utterances)
    spellings = defaultdict(list)
    for label in sorted(counts):
        plain = without_trigraphs(label).translate(_LOOK_ALIKES)
        spellings[unicodedata.normalize("NFKC", plain).casefold()].append(label)
    return {
        "layout": corpus.layout,
        "task": corpus.task,
        "utterances": len(corpus.utterances),
        "speakers": len({u.speaker for u in corpus.utterances} - {""}),
        "labelled_minutes": labelled / 60,
        "unlabelled_minutes": max(0, sum(u.end - u.start for u in corpus.utterances) - labelled)
        / 60,
        "labels": dict(sorted(counts.items())),
        "rare_labels": sorted(label for label, count in counts.items() if count < _RARE),
        "look_alike_labels": [labels for labels in spellings.values() if len(labels) > 1],
        "splits": {
            name: {
                "utterances": len(utterances),
                "speakers": len({u.speaker for u in utterances} - {""}),
                "labelled_minutes": sum(u.labelled_seconds for u in utterances) / 60,
                "labels": dict(sorted(corpus.label_counts(name).items())),
            }
            for name in SPLITS
            if (utterances := corpus.split(name))
        },
        "notes": corpus.remarks(),
        "problems": [
            {"file": str(p.path or corpus.root), "line": p.line, "message": p.message}
            for p in corpus.problems
        ],
    }


def headlines(corpus: Corpus) -> list[str]:
    """What training says that it found."""
    about = describe(corpus)
    lines = [
        f"found {corpus.layout}: {len(about['labels'])} labels, "
        f"{corpus.speaker_rule('test')} in test"
    ]
    for name, split in about["splits"].items():
        lines.append(
            f"{name}: {split['utterances']} utterances, {split['speakers'] or 'unknown'} speakers, "
            f"{split['labelled_minutes']:.1f} labelled minutes"
        )
    if corpus.task == "clips":
        lines.append("clips: " + ", ".join(f"{k} {n}" for k, n in about["labels"].items()))
    lines += [
        f"these labels look alike, and are kept apart: {' '.join(group)}"
        for group in about["look_alike_labels"]
    ]
    return lines + about["notes"]
