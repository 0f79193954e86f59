"""Features and targets as arrays, for use outside this package."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import (
    require_folder,
    require_new,
    sweep,
    with_ending,
    write_matrix,
    write_npz,
    write_text,
)
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.records import Segment, Utterance
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.folders import split_named
from dsn_speech.corpora.layouts import read_recordings
from dsn_speech.formats.columns import write_phn
from dsn_speech.formats.ledger import Ledger
from dsn_speech.formats.text import name_key, read_text
from dsn_speech.frontends.feature_set import Featured, featurise
from dsn_speech.frontends.mel import FrontEnd
from dsn_speech.workflows.recipes import Recipe, load_recipe

# In an exported corpus: the feature settings that made it.
_FRONT_END = ".front-end"


@dataclass(frozen=True)
class FeatureArrays:
    """Utterances end to end. T is label x states + state, or -1 where a frame is unlabelled."""

    X: np.ndarray
    T: np.ndarray
    lengths: np.ndarray
    ids: np.ndarray
    speakers: np.ndarray
    splits: np.ndarray
    labels: np.ndarray
    states: int
    hop: float


def extract_features(
    path: str | os.PathLike[str],
    recipe: str | Recipe | None = None,
    *,
    tier: str = "",
    channel: int | None = None,
    encoding: str = "",
    splice: bool = False,
    progress: Progress = QUIET,
) -> FeatureArrays:
    """X and T of a recording or a corpus. With `splice`, each row holds its context window."""
    recipe = load_recipe(recipe) if isinstance(recipe, str) else recipe or Recipe()
    given: dict[str, Any] = {"tier": tier, "channel": channel, "encoding": encoding}
    recipe = replace(recipe, corpus=replace(recipe.corpus, **{k: v for k, v in given.items() if v}))
    corpus, featured = _featured(Path(path), recipe, progress)
    labels, utterances = sorted(corpus.inventory or corpus.label_counts()), corpus.utterances
    frames = featured.with_targets([u.segments for u in utterances], labels, recipe.labels.states)
    offsets = torch.tensor(recipe.model.context if splice else (0,))
    return FeatureArrays(
        X=frames.features.gather(*frames.locate(torch.arange(len(frames))), offsets).numpy(),
        T=frames.targets.long().numpy(),
        lengths=np.array(frames.lengths),
        ids=np.array([u.id for u in utterances]),
        speakers=np.array([u.speaker for u in utterances]),
        splits=np.array([u.split for u in utterances]),
        labels=np.array(labels, str),
        states=recipe.labels.states,
        hop=featured.hop,
    )


def save_arrays(arrays: FeatureArrays, path: Path, *, overwrite: bool) -> None:
    """All the arrays as .npz, or X alone as .npy."""
    sweep(path.parent)
    if path.suffix.lower() == ".npy":
        write_matrix(path, arrays.X, overwrite=overwrite)
    else:
        write_npz(path, vars(arrays), overwrite=overwrite)


def export_corpus(
    place: Path, recipe: Recipe, out: Path, *, overwrite: bool, progress: Progress = QUIET
) -> int:
    """One .npy and one .phn for each utterance, laid out so that `run` reads them back."""
    require_folder(out)
    corpus, featured = _featured(place, recipe, progress)
    # Both files of a pair must get the same name, so it is chosen for the one ending.
    matrices = [with_ending(stem, ".npy") for stem in _distinct_stems(corpus.utterances, out)]
    ledger = Ledger()
    for path in matrices:
        ledger.require_replaceable(path.with_suffix(".phn"), overwrite=overwrite)
        require_new(path, overwrite=overwrite)
    _require_one_front_end(out, matrices, recipe.features, progress)
    for folder in {path.parent for path in matrices}:
        sweep(folder)
    parts = featured.frames.features.rows.split(featured.frames.lengths)
    for take, path, rows in zip(featured.takes, matrices, parts, strict=True):
        write_matrix(path, rows.numpy(), overwrite=overwrite)
        offset = take.first * featured.hop
        segments = [
            Segment(max(s.start - offset, 0), s.end - offset, s.label)
            for s in take.utterance.segments
        ]
        if segments:
            text = write_phn(segments, recipe.features.sample_rate, marked=True)
            ledger.write(path.with_suffix(".phn"), text, overwrite=overwrite)
    write_text(out / _FRONT_END, repr(recipe.features))
    return len(matrices)


def _require_one_front_end(
    out: Path, matrices: Sequence[Path], features: FeatureSettings, progress: Progress
) -> None:
    """Training reads all the arrays in a folder, so those that stay must be like the new ones."""
    if not (staying := sorted(set(out.rglob("*.npy")) - set(matrices))):
        return
    some = f"{len(staying)} other arrays, such as {staying[0].relative_to(out)}"
    if (out / _FRONT_END).is_file() and read_text(out / _FRONT_END).strip() != repr(features):
        raise DsnError(
            f"holds {some}, from other feature settings. Give another --out, or delete them.", out
        )
    progress.say(f"{out} keeps {some}, which training will read too")


def _distinct_stems(utterances: Sequence[Utterance], out: Path) -> list[Path]:
    stems: dict[str, Path] = {}
    for utterance in utterances:
        stem = _exported_name(utterance, out)
        while name_key(str(stem)) in stems:
            stem = Path(f"{stem}-{len(stems)}")
        stems[name_key(str(stem))] = stem
    return list(stems.values())


def _exported_name(utterance: Utterance, out: Path) -> Path:
    split, speaker = utterance.split, utterance.speaker
    *folders, name = utterance.id.split("/")
    if speaker and name_key(speaker) not in map(name_key, folders):
        folders = [split, speaker, *(f for f in folders if not split or split_named(f) != split)]
        name = name.removeprefix(f"{speaker}_")
    # Ids and speakers can come from a table, and must not lead out of the folder.
    parts = [p.translate(str.maketrans("/\\:", "___")).lstrip(".") for p in (*folders, name)]
    return out.joinpath(*parts[:-1], parts[-1] or "_")


def _featured(place: Path, recipe: Recipe, progress: Progress) -> tuple[Corpus, Featured]:
    corpus = read_recordings(place, recipe.corpus, recipe.features)
    corpus.require_sound()
    for remark in corpus.remarks():
        progress.say(remark)
    return corpus, featurise(corpus.utterances, FrontEnd.design(recipe.features), progress=progress)
