"""Keyword detectors: a block that is only a closed-form readout, on the frozen blocks below it.

H is the rows that those pass up, in a window as long as the keywords. T is a keyword at the one
row where it ends, and speech or quiet everywhere else. The closed form needs only sums, so hours
of other sound go into it at little cost, and are weighted so that they cannot swamp a few clips.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from dsn_speech.core.products import product
from dsn_speech.core.records import UNLABELLED
from dsn_speech.networks.block import Block, View
from dsn_speech.networks.layer import Layer
from dsn_speech.training.frames import Frames
from dsn_speech.training.hidden_detectors import fit_with_hidden_layer
from dsn_speech.training.job import Job
from dsn_speech.training.look_alikes import near_misses, without_keywords
from dsn_speech.training.normal_equations import NormalEquations
from dsn_speech.training.other_sound import OtherSound, Stretch

# Weights in the sums, where the shipped sound has 1.
_MEANS_WEIGHT = 1e-5
_DEVIATIONS_WEIGHT = 1.5
_CLIPS_WEIGHT = 0.05
# Between the two solves, a keyword's end moves by at most so many rows from where it was found.
_MOST_SHIFT = 3
_WINDOWS_AT_ONCE = 2048


def at_word_ends(frames: Frames, sound: OtherSound) -> Frames:
    """With a target only at the last frame of each utterance's keyword."""
    targets = frames.targets.cpu()
    spoken = ((targets != sound.quiet) & (targets != sound.other) & (targets >= 0)).nonzero()[:, 0]
    utterance = torch.searchsorted(frames.features.bounds.cpu(), spoken, right=True)
    ends = spoken[utterance != pad(utterance, (0, 1))[1:]]
    only = torch.full_like(targets, UNLABELLED).index_put_((ends,), targets[ends])
    return replace(frames, targets=only.to(frames.device))


def fit_detectors(job: Job, sound: OtherSound) -> Block:
    """Each keyword's output is 0 for average sound, and 1 on average where the keyword ends.

    With a softmax readout, the closed form only finds those ends, and the outputs are logits.
    """
    for_descent, job = job, job.wide()
    (view,) = job.views
    runtime = job.runtime
    device = runtime.device
    stride = sound.blocks[-1].stride
    equations = NormalEquations(view.width, job.n_outputs, device)
    clips = _KeywordClips(job, sound)
    is_keyword = clips.counts > 0

    def add(own: Stretch) -> None:
        targets = sound.targets_of(own).to(device)
        sums = _window_sums(own.rows.to(device), targets, view, stride, job.n_outputs)
        equations.add_sums(*sums, weight=own.weight / len(own.rows) / runtime.ranks)

    def solved(sums: NormalEquations) -> Block:
        readout = _solve(sums, clips, job)
        job.progress.step()
        return Block((view,), "relu", (readout,), passes="outputs", stride=stride)

    is_all_closed_form = job.settings.block.readout == "ridge"
    job.progress.begin("closed-form solves", 2 if is_all_closed_form else 1)
    all_clips, other_clips = _rest_of_clips(job, sound)
    add(sound.shipped)
    add(all_clips)
    first = solved(deepcopy(equations))
    clips.move_ends(first.layers[0])
    background = sound.background and without_keywords(sound.background, first, is_keyword)
    if not is_all_closed_form:
        sound = replace(sound, background=background)
        return fit_with_hidden_layer(for_descent, sound, all_clips, clips.end_rows, clips.words)

    if background:
        add(background)
    equations.add_without_targets(near_misses(other_clips, sound, first, is_keyword, runtime))
    return solved(equations)


class _KeywordClips:
    """This rank's. `counts` has those of all ranks, for each output."""

    def __init__(self, job: Job, sound: OtherSound):
        frames = at_word_ends(job.frames, sound)
        index = (frames.targets != UNLABELLED).nonzero()[:, 0]
        self._table = frames.estimates[len(sound.blocks) - 1]
        self.words = frames.targets[index].to(job.runtime.device, torch.long)
        self._utterances, self._ends = frames.features.locate(index)
        self._reader = job.reader(_WINDOWS_AT_ONCE)
        self.counts = job.runtime.total(one_hot(self.words, job.n_outputs).sum(dim=0))
        last = frames.features.bounds.diff()[self._utterances] - 1
        shifts = torch.arange(-_MOST_SHIFT, _MOST_SHIFT + 1, device=frames.device)
        places = self._ends[:, None] + sound.blocks[-1].stride * shifts
        self._places = places.clamp_min(0).minimum(last[:, None])

    @property
    def end_rows(self) -> Tensor:
        return self._table.bounds[self._utterances] + self._ends // self._table.stride

    def windows(self, ends: Tensor | None = None) -> Iterator[tuple[Tensor, Tensor]]:
        """H at each clip's end, and its keyword, some at a time."""
        ends = self._ends if ends is None else ends
        for start in range(0, len(ends), _WINDOWS_AT_ONCE):
            part = slice(start, start + _WINDOWS_AT_ONCE)
            yield self._reader.at(self._utterances[part], ends[part]), self.words[part]

    def move_ends(self, readout: Layer) -> None:
        """To where they score best, since loudness tells only roughly where a word ends."""
        if len(self._ends):
            scores = [
                torch.cat([readout(h).gather(1, words[:, None]) for h, words in self.windows(ends)])
                for ends in self._places.T
            ]
            best = torch.cat(scores, dim=1).argmax(dim=1, keepdim=True)
            self._ends = self._places.gather(1, best.to(self._places.device))[:, 0]


def _solve(equations: NormalEquations, clips: _KeywordClips, job: Job) -> Layer:
    """Add the keywords to the background's `equations`.

    A keyword's mean has almost no weight, or each detector would spend itself on scoring the other
    keywords 0, and miss more. The clips' deviations from their means have the full weight.
    """
    runtime = job.runtime
    is_keyword = clips.counts > 0
    shares = is_keyword / clips.counts.clamp_min(1)
    means = shares.new_zeros(job.n_outputs, job.n_inputs)
    for windows, words in clips.windows():
        means += (one_hot(words, job.n_outputs) * shares).T @ windows
    runtime.total(means)
    for windows, words in clips.windows():
        weights = _DEVIATIONS_WEIGHT * shares[words] / is_keyword.sum()
        equations.add_without_targets((windows - means[words]) * weights[:, None].sqrt())
    by_target = pad(means, (0, 1), value=1.0) * is_keyword[:, None]
    equations.add_sums(means.T @ means, by_target, _MEANS_WEIGHT / runtime.ranks)

    upper = equations.solve(job.settings.closed_form.ridge, runtime)[0].float()
    weight, bias = upper[:-1], upper[-1]
    # The rows are centred, so average sound scores the bias.
    rises = (means.T * weight).sum(dim=0).clamp_min(1e-20).where(is_keyword, 1)
    return Layer((weight / rises).contiguous(), bias.where(~is_keyword, 0))


def _rest_of_clips(job: Job, sound: OtherSound) -> tuple[Stretch, Tensor]:
    """All of the clips once more, so that their voices and rooms are no sign of a keyword.

    With them come the rows of only those clips that have no keyword.
    """
    frames = job.frames
    table = frames.estimates[len(sound.blocks) - 1]
    utterance, time = table.locate(torch.arange(len(table.rows), device=frames.device))
    targets = frames.targets[frames.features.bounds[utterance] + time]
    rows = (table.rows.cpu() - sound.mean) * sound.scale
    is_speech = targets != sound.quiet
    has_keyword = torch.isin(utterance, utterance[is_speech & (targets != sound.other)])
    return Stretch(rows, is_speech.cpu(), _CLIPS_WEIGHT), rows[~has_keyword.cpu()]


def _window_sums(
    rows: Tensor, targets: Tensor, view: View, stride: int, n_outputs: int
) -> tuple[Tensor, Tensor]:
    """H'H and T'[H 1] over a window at every row, where the last row leads on to the first.

    Two places in a window are then related only by their distance, so one product of the rows
    with themselves, moved that far, fills a whole diagonal of blocks.
    """
    shifts = [offset // stride for offset in view.offsets]
    columns = rows.T.contiguous()
    apart = [product(columns, rows.roll(-distance, 0)) for distance in range(len(shifts))]
    gram = torch.cat(
        [torch.cat([apart[b - a] if b >= a else apart[a - b].T for b in shifts], 1) for a in shifts]
    )
    by_target = rows.new_zeros(n_outputs, view.width + 1)
    for target in targets.unique().tolist():
        own = (targets == target).float()
        sums = [columns @ own.roll(shift) for shift in shifts]
        by_target[target] = torch.cat([*sums, own.sum()[None]])
    return gram, by_target
