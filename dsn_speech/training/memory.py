"""An estimate of the memory that training needs, to refuse a recipe before it starts."""

import math

from dsn_speech.core.errors import DsnError
from dsn_speech.core.model_settings import ModelSettings
from dsn_speech.networks.hidden import HIDDEN_MAPS


def require_fit(
    settings: ModelSettings, n_features: int, n_labels: int, states: int, available: int
) -> None:
    """`available` is in bytes. The frames are mapped from disk, and do not count."""
    block = settings.block
    stacking = settings.stacking
    width = max(block.width)
    units = HIDDEN_MAPS[block.hidden].size(width)
    outputs = n_labels * states
    inputs = len(block.context) * n_features
    rows = settings.minibatch.batch_size
    if settings.in_one_pass:
        summaries = settings.summaries
        rows = math.ceil(rows / summaries.stride)
        outputs *= summaries.stride
        layers = sum(map(block.layers_at, range(stacking.blocks)))
        spliced = (2 * summaries.taps + 1) * summaries.summary
        read_out = len(summaries.readout_context) * summaries.summary
        weights = layers * ((inputs + spliced) * width + units * summaries.summary)
        weights += stacking.blocks * read_out * outputs
        frozen_blocks = 1
        for_batch = 4 * rows * (4 * (inputs + units + outputs) + layers * (spliced + 2 * units))
    else:
        lower = stacking.blocks - 1 if stacking.lower == "all" else min(1, stacking.blocks - 1)
        estimates = n_labels if stacking.passes == "posteriors" else outputs
        inputs += lower * len(stacking.lower_context) * estimates
        weights = inputs * width + (block.layers[0] - 1) * units * width + units * outputs
        frozen_blocks = stacking.blocks
        for_batch = 16 * rows * (inputs + block.layers[0] * units + outputs)

    # Weights, gradient, moments, working copies, a snapshot, and each frozen block as saved.
    for_weights = 4 * weights * (13 + 3 * frozen_blocks)
    if block.readout == "ridge":
        for_weights += 32 * units**2
    if for_weights + for_batch > available:
        key = "model.width" if for_weights >= for_batch else "model.batch_size"
        raise DsnError(
            f"this recipe needs about {(for_weights + for_batch) / 1e9:.1f} GB, and "
            f"{available / 1e9:.1f} GB are free. Lower {key}."
        )
