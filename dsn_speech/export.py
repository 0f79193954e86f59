"""Features and targets as arrays, for use outside this package."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.layouts import read_recordings
from dsn_speech.feature_cache import Featured, featurise
from dsn_speech.features import FrontEnd
from dsn_speech.files import require_new, write_matrix, write_npz, write_text
from dsn_speech.formats.columns import write_phn
from dsn_speech.progress import QUIET, Progress
from dsn_speech.recipe import Recipe, load_recipe
from dsn_speech.records import Utterance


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
    splice: bool = False,
    progress: Progress = QUIET,
) -> FeatureArrays:
    """X and T of a recording or a corpus. With `splice`, each row holds its context window."""
    recipe = load_recipe(recipe) if isinstance(recipe, str) else recipe or Recipe()
    recipe = replace(recipe, corpus=replace(recipe.corpus, tier=tier or recipe.corpus.tier))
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


def save_arrays(arrays: FeatureArrays, path: Path) -> None:
    """All the arrays as .npz, or X alone as .npy."""
    if path.suffix.lower() == ".npy":
        write_matrix(path, arrays.X)
    else:
        write_npz(path, vars(arrays))


def export_corpus(
    place: Path, recipe: Recipe, out: Path, *, overwrite: bool, progress: Progress = QUIET
) -> int:
    """One .npy and one .phn for each utterance, laid out so that `run` reads them back."""
    corpus, featured = _featured(place, recipe, progress)
    stems = [_exported_name(u, out) for u in corpus.utterances]
    for path in (f"{stem}{suffix}" for stem in stems for suffix in (".npy", ".phn")):
        require_new(Path(path), overwrite=overwrite)
    matrices = featured.frames.features.rows.split(featured.frames.lengths)
    for u, stem, rows in zip(corpus.utterances, stems, matrices, strict=True):
        write_matrix(Path(f"{stem}.npy"), rows.numpy())
        if u.segments:
            write_text(Path(f"{stem}.phn"), write_phn(u.segments, recipe.features.sample_rate))
    return len(stems)


def _exported_name(utterance: Utterance, out: Path) -> Path:
    split, speaker = utterance.split, utterance.speaker
    parts = utterance.id.split("/")
    if speaker and speaker not in parts[:-1]:
        parts = [split, speaker, parts[-1].removeprefix(f"{speaker}_")]
    # Ids and speakers can come from a table, and must not lead out of the folder.
    return out.joinpath(*(p.translate(str.maketrans("/\\:", "___")).lstrip(".") for p in parts))


def _featured(place: Path, recipe: Recipe, progress: Progress) -> tuple[Corpus, Featured]:
    corpus = read_recordings(place, recipe.corpus, recipe.features)
    corpus.require_sound()
    for remark in corpus.remarks():
        progress.say(remark)
    return corpus, featurise(corpus.utterances, FrontEnd.design(recipe.features), progress=progress)
