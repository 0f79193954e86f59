import tomllib

import numpy as np
import pytest
from support import ROOT

from dsn_speech.cli.options import parse_overrides
from dsn_speech.core.errors import DsnError
from dsn_speech.core.model_settings import preset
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
    assert written(text, "presets.dbn.layers=2").using("dbn").model == preset("dbn", layers=2)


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
    assert {keys: saved_again[keys] for keys in stored} == stored
