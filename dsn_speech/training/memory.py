"""An estimate of the memory that training needs, to refuse a recipe before it starts."""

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
    lower_blocks = stacking.blocks - 1 if stacking.lower == "all" else min(1, stacking.blocks - 1)
    estimates = n_labels if stacking.passes == "posteriors" else outputs
    inputs = len(block.context) * n_features
    inputs += lower_blocks * len(stacking.lower_context) * estimates
    weights = inputs * width + (block.layers - 1) * units * width + units * outputs

    # Weights, gradient, two moments and working copies, and every frozen block as it is saved.
    for_weights = 4 * weights * (7 + 3 * stacking.blocks)
    if block.readout == "ridge":
        for_weights += 32 * units**2
    for_batch = 16 * settings.minibatch.batch_size * (inputs + block.layers * units + outputs)
    if for_weights + for_batch > available:
        key = "model.width" if for_weights >= for_batch else "model.batch_size"
        raise DsnError(
            f"this recipe needs about {(for_weights + for_batch) / 1e9:.1f} GB, and "
            f"{available / 1e9:.1f} GB are free. Lower {key}."
        )
