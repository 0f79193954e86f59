"""The detectors' sums and solve, against windows that are written out one by one."""

import numpy as np
import pytest
import torch

from dsn_speech.core.presets import preset
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.layer import Layer
from dsn_speech.training import detectors
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import Growth, TrainingData, grow
from dsn_speech.training.other_sound import OtherSound, Stretch, sliding_outputs

WIDTH, LENGTH, CLIPS, RIDGE = 32, 14, 60, 0.2
QUIET, OTHER = 0, 1
OFFSETS = np.arange(-3, 2)
PATTERNS = 4 * np.random.default_rng(1).standard_normal((2, 4, WIDTH))


def fitted(late=0, readout="ridge"):
    """Each clip has its word's pattern in noise. A few labels end so many frames `late`."""
    rng = np.random.default_rng(0)
    clips = rng.standard_normal((CLIPS, LENGTH, WIDTH))
    targets = np.full((CLIPS, LENGTH), QUIET)
    words, ends = np.arange(CLIPS) // (CLIPS // 2), rng.integers(5, 10, CLIPS)
    for number, (word, end) in enumerate(zip(words, ends, strict=True)):
        clips[number, end - 3 : end + 1] += PATTERNS[word]
        targets[number, end - 3 : end + 1 + late * (number % 20 == 0)] = 2 + word
    other = rng.standard_normal((500, WIDTH)) @ rng.standard_normal((WIDTH, WIDTH))
    other -= other.mean(axis=0)
    zeros, ones = torch.zeros(WIDTH), torch.ones(WIDTH)
    view = View(FEATURES, (0,), zeros, ones)
    as_it_is = Block((view,), "relu", (Layer(torch.eye(WIDTH), zeros),), passes="outputs")
    stretch = Stretch(torch.tensor(other).float(), torch.tensor(other[:, 0] > 0), 1.0)
    sound = OtherSound((as_it_is,), zeros, ones, stretch, None, QUIET, OTHER)
    rows = torch.tensor(clips).float().flatten(0, 1)
    frames = Frames.of(rows, [LENGTH] * CLIPS, torch.tensor(targets).flatten().short())
    descent = {"passes": "outputs", "epochs": (10,), "precision": "float32"}
    settings = preset(
        "tuned", fit="detectors", readout=readout, context=(-3, 1), ridge=RIDGE, **descent
    )
    growth = grow(TrainingData(frames, None, 4, 1, sound), settings, growth=Growth(sound.blocks))
    return growth.stack(settings), clips, targets, words, ends, other


def around(rows):
    """A window at every row, with a 1 beside it. The last row leads on to the first."""
    windows = rows[(np.arange(len(rows))[:, None] + OFFSETS) % len(rows)]
    return np.c_[windows.reshape(len(rows), -1), np.ones(len(rows))]


def test_the_readout_is_weighted_least_squares(monkeypatch):
    monkeypatch.setattr(detectors, "_MOST_SHIFT", 0)
    stack, clips, targets, words, ends, other = fitted()
    at_ends = np.array([around(clip)[end] for clip, end in zip(clips, ends, strict=True)])
    means = np.array([at_ends[words == word].mean(axis=0) for word in (0, 1)])
    one_hot = np.eye(4)
    parts = [
        (around(other), one_hot[(other[:, 0] > 0).astype(int)], 1 / len(other)),
        (
            around(clips.reshape(-1, WIDTH)),
            one_hot[(targets.ravel() != QUIET).astype(int)],
            detectors._CLIPS_WEIGHT / targets.size,
        ),
        (at_ends - means[words], np.zeros((CLIPS, 4)), detectors._DEVIATIONS_WEIGHT / CLIPS),
        (means, one_hot[2:], detectors._MEANS_WEIGHT),
        (np.eye(means.shape[1]), np.zeros((means.shape[1], 4)), RIDGE),
    ]
    design, response = (np.vstack([part[n] * part[2] ** 0.5 for part in parts]) for n in (0, 1))
    expected = np.linalg.lstsq(design, response, rcond=None)[0]
    expected[-1, 2:] = 0
    expected[:, 2:] /= np.diag(means @ expected[:, 2:])

    (readout,) = stack.blocks[-1].layers
    np.testing.assert_allclose(np.vstack([readout.weight, readout.bias]), expected, atol=1e-4)


def test_misplaced_ends_are_moved_to_where_the_words_end():
    right, late = (fitted(frames)[0].blocks[-1].layers[0].weight[:, 2:] for frames in (0, 2))
    torch.testing.assert_close(late, right)


def test_a_detector_peaks_where_its_word_ends():
    stack, clips, _, words, ends, _ = fitted()
    top = stack.blocks[-1]
    peaks = [
        int(sliding_outputs(top, torch.tensor(clip).float())[:, 2 + word].argmax())
        for clip, word in zip(clips, words, strict=True)
    ]
    assert peaks == ends.tolist()


def test_a_hidden_layer_answers_only_near_where_its_word_ends():
    stack, clips, _, words, ends, _ = fitted(readout="softmax")
    for clip, word, end in zip(clips, words, ends, strict=True):
        answers = sliding_outputs(stack.blocks[-1], torch.tensor(clip).float()).argmax(dim=1)
        rows = (answers > OTHER).nonzero()[:, 0].tolist()
        assert answers[end] == 2 + word
        assert end - 2 <= min(rows) <= max(rows) <= end + 2


@pytest.mark.parametrize("readout", ["ridge", "softmax"])
def test_sliding_outputs_are_those_of_the_stack(readout):
    stack, clips, *_ = fitted(readout=readout)
    rows = torch.tensor(clips[0]).float()
    expected = Stack(stack.blocks).forward(rows[None], torch.tensor([LENGTH]))[0]
    ours = sliding_outputs(stack.blocks[-1], rows).log_softmax(dim=1)
    torch.testing.assert_close(ours, expected)
