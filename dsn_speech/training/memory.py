"""An estimate of the memory that training needs, to refuse a recipe before it starts."""

from dsn_speech.core.errors import DsnError
from dsn_speech.core.settings import ModelSettings
from dsn_speech.networks.hidden import HIDDEN_MAPS


def require_fit(
    settings: ModelSettings, n_features: int, n_labels: int, states: int, available: int
) -> None:
    """`available` is in bytes. The frames are mapped from disk, and do not count."""
    width, outputs = max(settings.width), n_labels * states
    units = HIDDEN_MAPS[settings.hidden].size(width)
    lower = (settings.blocks - 1 if settings.lower == "all" else min(1, settings.blocks - 1)) * len(
        settings.lower_context
    )
    inputs = len(settings.context) * n_features + lower * (
        n_labels if settings.passes == "posteriors" else outputs
    )
    weights = inputs * width + (settings.layers - 1) * units * width + units * outputs
    needs = {
        # Weights, gradient, two moments and working copies, and every frozen block as it is saved.
        "model.width": 4 * weights * (7 + 3 * settings.blocks)
        + 32 * units**2 * (settings.readout == "ridge"),
        "model.batch_size": 16 * settings.batch_size * (inputs + settings.layers * units + outputs),
    }
    if sum(needs.values()) > available:
        raise DsnError(
            f"this recipe needs about {sum(needs.values()) / 1e9:.1f} GB, "
            f"and {available / 1e9:.1f} GB "
            f"are free. Lower {max(needs, key=needs.__getitem__)}."
        )
