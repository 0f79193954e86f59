import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from dsn_speech import DsnError, load
from dsn_speech.corpora.layouts import DEMO
from dsn_speech.model.file import load_model, read_arrays, save_model, write_arrays

STORED = Path(__file__).parents[1] / "stored"
SPEECH = DEMO / "test/nsh/ru_0009.opus"
EXPECTED = json.loads((STORED / "expected.json").read_text(encoding="utf-8"))


def outputs(path):
    classifier = load(path, device="cpu")
    said = classifier.classify(SPEECH)
    return {
        "posteriors": classifier.posteriors(SPEECH)[100:400:100].round(5).tolist(),
        "labels": [s.label for s in said.segments[:12]],
    }


@pytest.mark.parametrize("name", EXPECTED)
def test_models_in_format_1_load_for_ever(name):
    """Never rewrite these files: they stand for what users have stored."""
    found = outputs(STORED / f"{name}.safetensors")
    np.testing.assert_allclose(found["posteriors"], EXPECTED[name]["posteriors"], atol=2e-3)
    assert found["labels"] == EXPECTED[name]["labels"]


@pytest.mark.parametrize("name", EXPECTED)
def test_saving_loses_nothing(name, tmp_path):
    save_model(load_model(STORED / f"{name}.safetensors"), tmp_path / "again")
    np.testing.assert_equal(
        read_arrays(tmp_path / "again"), read_arrays(STORED / f"{name}.safetensors")
    )


def test_an_averaged_stack_is_saved_whole(tmp_path):
    model = load_model(STORED / "tuned.safetensors")
    for average in (2, 9):
        save_model(
            replace(model, network=replace(model.network, average=average)), tmp_path / str(average)
        )
    assert load_model(tmp_path / "2").network.average == 2
    assert outputs(tmp_path / "2") != outputs(STORED / "tuned.safetensors")
    with pytest.raises(DsnError, match="no such blocks"):
        load_model(tmp_path / "9")


def test_a_cut_foreign_or_later_file_is_a_clear_error(tmp_path):
    (tmp_path / "cut").write_bytes((STORED / "tuned.safetensors").read_bytes()[:-9])
    safetensors.numpy.save_file({"x": np.zeros(1)}, tmp_path / "foreign")
    write_arrays(tmp_path / "later", {}, {"format_version": 2})
    for name, message in (
        ("cut", "cut short"),
        ("foreign", "not a dsn-speech model"),
        ("later", "format 2.*Upgrade"),
        ("gone", "no such"),
    ):
        with pytest.raises(DsnError, match=message):
            load(tmp_path / name)


def leaves(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from leaves(value[key])


@pytest.mark.parametrize("name", ["tuned", "clips"])
def test_damaged_metadata_is_refused_or_harmless(name, tmp_path):
    rng, refused = random.Random(0), 0
    for _ in range(150):
        arrays, about = read_arrays(STORED / f"{name}.safetensors")
        holder, key = rng.choice(list(leaves(about)))
        holder[key] = rng.choice([None, -1, 0, 7, 10**12, 0.5, "x", [], {}])
        write_arrays(tmp_path / "model", arrays, about)
        try:
            load(tmp_path / "model").classify(np.sin(np.arange(1600.0)), 16000)
        except DsnError:
            refused += 1
    assert refused > 50
