"""`extract_features`: features and targets as arrays, for use outside this package."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.progress import Progress
from dsn_speech.core.settings import CorpusSettings, Recipe
from dsn_speech.corpora.corpus import TooSmallError
from dsn_speech.corpora.reading import is_one_recording, read_recordings
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.tasks.dataset import front_end_for, with_recipes_splits
from dsn_speech.tasks.registry import load_model
from dsn_speech.tasks.targets import labelled_frames
from dsn_speech.workflows.options import Place, as_path, corpus_settings, with_keywords_checked
from dsn_speech.workflows.progress_bar import reporter
from dsn_speech.workflows.recipes import Overrides, build_recipe, load_recipe, with_corpus_options


@dataclass(frozen=True)
class FeatureArrays:
    """Utterances end to end.

    Attributes:
        X: (frames, values).
        T: (frames,): label x states + state, or -1 where a frame is unlabelled.
        lengths, ids, speakers, splits: (utterances,).
        labels: (labels,), the name of each.
        hop: Seconds between frames.
    """

    X: np.ndarray
    T: np.ndarray
    lengths: np.ndarray
    ids: np.ndarray
    speakers: np.ndarray
    splits: np.ndarray
    labels: np.ndarray
    states: int
    hop: float

    def sequences(self, split: str | None = None) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """X and T as lists, with an array for each utterance of `split`, or of all."""
        if split is not None and split not in self.splits:
            cure = (
                suggest(split, set(self.splits.tolist()) - {""})
                if any(self.splits)
                else "There are none."
            )
            raise DsnError(f"there is no split {split!r}. {cure}")
        ends = self.lengths.cumsum()
        parts = [
            slice(end - length, end)
            for end, length, own in zip(ends, self.lengths, self.splits, strict=True)
            if split in (None, own)
        ]
        return [self.X[part] for part in parts], [self.T[part] for part in parts]


@with_keywords_checked
def extract_features(
    path: Place,
    recipe: Place | None = None,
    *,
    overrides: Overrides | None = None,
    splice: bool = False,
    tier: str = "",
    map: Place | None = None,
    empty: str = "auto",
    pattern: str = "",
    channel: int | None = None,
    encoding: str = "",
    progress: bool | Progress = False,
) -> FeatureArrays:
    """The features X and frame targets T of a recording, or of a corpus in the recipe's splits.

    Args:
        path: A recording, a corpus's folder, or a CSV manifest.
        recipe: A bundled recipe's name or a TOML file, for its front end, states and splits.
        overrides: Other values for recipe keys, such as {"features.kind": "fbank"}.
        splice: Put each frame's context window in its row.
        tier, map, empty, pattern, channel, encoding: As for `check`.
        progress: Whether to report on standard error.
    """
    options = corpus_settings(
        tier=tier, map=map, empty=empty, pattern=pattern, channel=channel, encoding=encoding
    )
    chosen = recipe_for_features(recipe, overrides, options)
    with reporter(progress) as report:
        return feature_arrays(as_path(path, "path"), chosen, report, splice=splice)


def recipe_for_features(
    recipe: Place | None, overrides: Overrides | None, options: CorpusSettings
) -> Recipe:
    chosen = load_recipe(recipe, overrides) if recipe else build_recipe({}, overrides)
    return with_corpus_options(chosen, options)


def feature_arrays(
    place: Path, recipe: Recipe, progress: Progress, *, splice: bool
) -> FeatureArrays:
    base = load_model(recipe.base) if recipe.base else None
    front_end = front_end_for(recipe, base, progress)
    corpus = read_recordings(place, recipe.corpus, front_end.medium)
    corpus.raise_first_problem()
    if not is_one_recording(place):
        try:
            corpus = with_recipes_splits(corpus, recipe, front_end, base)
        except TooSmallError as error:
            corpus = corpus.noted(f"No splits were chosen: it {error.message}")
    for remark in corpus.findings.remarks():
        progress.say(remark)
    utterances = corpus.utterances
    features = compute_features(utterances, front_end, progress=progress)
    labels = sorted(corpus.inventory or corpus.label_counts())
    states = recipe.labels.states
    frames = labelled_frames(features, [u.segments for u in utterances], labels, states)
    offsets = torch.tensor(recipe.model.block.context if splice else (0,))
    every_frame = frames.features.locate(torch.arange(len(frames)))
    return FeatureArrays(
        X=frames.features.gather(*every_frame, offsets).float().numpy(),
        T=frames.targets.long().numpy(),
        lengths=np.array(frames.lengths),
        ids=np.array([u.id for u in utterances]),
        speakers=np.array([u.speaker for u in utterances]),
        splits=np.array([u.split for u in utterances]),
        labels=np.array(labels, str),
        states=states,
        hop=features.hop,
    )
