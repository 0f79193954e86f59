import tomllib

import numpy as np
import pytest
from support import ROOT

from dsn_speech.cli.options import parse_overrides
from dsn_speech.core.errors import DsnError
from dsn_speech.core.presets import preset
from dsn_speech.workflows.bundled import bundled_recipes
from dsn_speech.workflows.recipes import flattened, load_recipe, recipe_as_toml


@pytest.fixture
def written(tmp_path):
    def load(text, *overrides, encoding="utf-8"):
        (tmp_path / "r.toml").write_bytes(text.encode(encoding))
        return load_recipe(str(tmp_path / "r.toml"), parse_overrides(overrides))

    return load


@pytest.mark.parametrize("name", bundled_recipes())
def test_a_resolved_recipe_loads_to_itself(name, written):
    recipe = load_recipe(name)
    assert recipe.description
    assert written(recipe_as_toml(recipe)) == recipe


def test_case_line_ends_and_a_bom_do_not_matter(written):
    clean = written('[model]\npreset = "paper"\nwidth = [64]\n')
    assert written('[Model]\r\nPreset = "Paper"\r\nWIDTH = 64\r\n', encoding="utf-8-sig") == clean
    assert clean.model == preset("paper", width=(64,))


def test_changing_the_preset_leaves_the_files_model_behind(written):
    text = "[model]\nwidth = 77\n[presets.paper]\niterations = 3\n"
    recipe = written(text, "model.preset=paper", "model.ridge=2")
    assert recipe.model == preset("paper", iterations=3, ridge=2.0)
    assert recipe.using("tuned").model.block.width == (77,)
    assert written(text, "presets.dbn.layers=2").using("dbn").model == preset("dbn", layers=(2,))


@pytest.mark.parametrize(
    ("text", "override", "message"),
    [
        (
            "[model]\n\nwidht = 3",
            "seed=0",
            r"r.toml:3: unknown key 'model.widht'. Did you mean 'model.width'\?",
        ),
        ("", "blocks=3", r"`overrides`: unknown key 'blocks'. Did you mean 'model.blocks'\?"),
        (
            "[model]\nwidth = 10000000",
            "seed=0",
            r"r.toml:2: model.width is 10000000. Give a whole number from 2 to 65536",
        ),
        ("[model]\nlearning_rate = 0,1", "seed=0", "r.toml:2: is not TOML.*a point in decimals"),
        ("", "model.learning_rate=nan", "learning_rate is nan"),
        ("", "model.hidden=tanh", "model.hidden is 'tanh'.*'relu'"),
        ("", "model.preset=papr", "Did you mean 'paper'"),
        ("", "model.block.width=3", "unknown key 'model.block'"),
        ("[presets.dbn]\nlayer = 2", "seed=0", r"r.toml:2: .*Did you mean 'model.layers'"),
        ("[features]\ncepstra = 99", "seed=0", r"r.toml:2: in \[features\], cepstra is more"),
        ("[model]\nfit = 'full-batch'", "seed=0", r"r.toml:2: in \[model\], fit = .* needs"),
        ("", "model.width={a=1}", "model.width"),
        ("model = 3", "seed=0", "where a table belongs"),
        ("", "model.width", "has no value"),
    ],
)
def test_a_mistake_is_named_with_its_cure(written, text, override, message):
    with pytest.raises(DsnError, match=message):
        written(text, override)


def test_overrides_are_values_by_dotted_key_or_in_tables(tmp_path):
    dotted = {"model.width": np.int64(64), "model.context": range(-1, 2), "corpus.map": tmp_path}
    tables = {"Model": {"width": [64], "context": (-1, 0, 1)}, "corpus": {"map": str(tmp_path)}}
    recipe = load_recipe("demo", dotted)
    assert recipe == load_recipe("demo", tables)
    assert (recipe.model.block.width, recipe.model.block.context) == ((64,), (-1, 0, 1))
    with pytest.raises(DsnError, match="not a dict"):
        load_recipe("demo", ["model.width=64"])


def test_a_recipe_that_release_0_1_0_saved_keeps_every_value():
    """Never rewrite this file: it stands for what users have in their run folders."""
    path = ROOT / "tests/stored/recipe.toml"
    stored = flattened(tomllib.loads(path.read_text(encoding="utf-8")))
    saved_again = flattened(tomllib.loads(recipe_as_toml(load_recipe(path))))
    assert len(stored) > 80
    # `layers` is now a list, as `width` is.
    stored = {keys: [value] if keys[-1] == "layers" else value for keys, value in stored.items()}
    assert {keys: saved_again[keys] for keys in stored} == stored


def test_keys_added_since_0_1_0_keep_its_recipes_as_they_were(written):
    text = (ROOT / "tests/stored/recipe.toml").read_text(encoding="utf-8")
    recipe = written(text.replace('"dbn"', '"paper"').replace("presets.dbn", "presets.paper"))
    for model in (recipe.model, recipe.presets["paper"]):
        assert not model.in_one_pass
        assert (model.minibatch.update, model.minibatch.sync_every) == ("adamw", 1)
        assert (model.minibatch.readout_rate, model.minibatch.upper_rate) == (1, 1)
        assert (model.initial.start_bias, model.stacking.lower_scale) == (0, 1)
        assert not model.closed_form.round_units


@pytest.mark.parametrize(
    "line",
    ["lower_stride = 4", "lower_context = [-4, 0, 4]", "epochs = [1, 2]", "readout = 'ridge'"],
)
def test_a_key_that_needs_blocks_in_turn_brings_their_defaults(written, line):
    assert written(f"[model]\n{line}") == written(f"[model]\n{line}\npasses = 'posteriors'")
    assert written("[model]\nwidth = 64").model.in_one_pass


def test_changing_the_way_of_training_leaves_the_other_ways_values_behind(written):
    text = "[model]\nlayers = 3\nwidth = 77\ndropout = 0.1\n"
    in_turn = written(text, "model.epochs=[1, 2]").model
    assert in_turn == preset("tuned", passes="posteriors", epochs=(1.0, 2.0), dropout=0.1)
    text = "[model]\npreset = 'paper'\nwidth = 77\nlearning_rate = 1\n"
    published = written(text, "model.iterations=3").model
    assert published == preset("paper", fit="full-batch", width=(77,), iterations=3)


@pytest.mark.parametrize(
    ("name", "line", "descent"),
    [
        ("paper", "", "minibatch Shampoo"),
        ("paper", "iterations = 3", "full-batch FISTA"),
        ("paper", "fit = 'full-batch'", "full-batch FISTA"),
        ("tensor", "iterations = 3", "full-batch Adam"),
        ("kernel", "", "none"),
    ],
)
def test_a_key_of_the_full_batch_descent_chooses_it(written, name, line, descent):
    assert written(f"[model]\npreset = '{name}'\n{line}").model.descent == descent
