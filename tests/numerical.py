"""Helpers for tests of the numerical core, which need only torch."""

import torch
from torch.nn.utils.rnn import pad_sequence

from dsn_speech.core.presets import preset
from dsn_speech.core.progress import QUIET
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.networks.block import FEATURES, View
from dsn_speech.training.frames import Frames
from dsn_speech.training.job import Job


def blobs(count=600, seed=0, lengths=None):
    """Three classes that no line separates: the commonest is under half of the rows."""
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randn(count, 4, generator=generator)
    targets = (rows[:, 0] * rows[:, 1] > 0).long() + (rows[:, :2].norm(dim=1) > 1.6).long()
    return Frames.of(rows, lengths, targets)


def in_turn(**changes):
    """`tuned` with one-layer blocks that train in turn."""
    return preset("tuned", **{"passes": "posteriors"} | changes)


def plain_job(frames, settings, dtype=torch.float64, n_outputs=3):
    width = frames.features.rows.shape[1]
    views = (View(FEATURES, (0,), torch.zeros(width), torch.ones(width)),)
    return Job(frames, views, n_outputs, settings, 0, 0, Runtime(frames.device, dtype), QUIET)


def log_posteriors(network, frames, runtime=CPU):
    """(frames, outputs), from one pass over all the utterances, with no windows."""
    padded = pad_sequence(frames.utterances(), batch_first=True).to(runtime.device)
    lengths = torch.tensor(frames.lengths, device=runtime.device)
    logits = network.to(runtime).forward(padded, lengths).cpu()
    own = [rows[:length] for rows, length in zip(logits, frames.lengths, strict=True)]
    return torch.cat(own).log_softmax(dim=1)
