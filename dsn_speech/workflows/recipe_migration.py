"""A stored recipe.toml trains the model that it describes, even if keys have been added since."""

from typing import Any

# A run of format 1 wrote each of these keys, in every table of a model.
_KEYS_OF_FORMAT_1 = """
    preset hidden readout fit blocks early_stop average layers width context scaling lower passes
    lower_context lower_stride start start_scale rbm_epochs rbm_rate epochs batch_size learning_rate
    weight_decay input_noise lower_noise dropout ridge iterations optimiser precision
"""
_CORPUS_KEYS_OF_FORMAT_1 = (
    "layout tier map empty pattern background words test_speakers train_share"
)
# What it did, in terms of the keys that it lacked.
_IMPLIED_BY_FORMAT_1 = {
    "update": "adamw",
    "readout_rate": 1.0,
    "upper_rate": 1.0,
    "sync_every": 1,
    "start_bias": 0.0,
    "lower_scale": 1.0,
    "round_units": False,
}


def migrate_recipe(values: dict[str, Any]) -> None:
    """In place, on a file's tables, which are not yet checked."""
    presets = values.get("presets")
    for table in (values.get("model"), *(presets.values() if isinstance(presets, dict) else ())):
        if isinstance(table, dict) and table.keys() >= set(_KEYS_OF_FORMAT_1.split()):
            table.update(_IMPLIED_BY_FORMAT_1 | table)
    corpus = values.get("corpus")
    if isinstance(corpus, dict) and corpus.keys() >= set(_CORPUS_KEYS_OF_FORMAT_1.split()):
        corpus.setdefault("transcripts", "none")
