import json
import random
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

from dsn_speech import DsnError, load
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.reading import DEMO
from dsn_speech.model.container import FORMAT_VERSION, Packed, read_packed, write_packed
from dsn_speech.networks.inference import frame_scores
from dsn_speech.tasks.registry import load_model, save_model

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
def test_models_of_every_format_load_for_ever(name):
    """Never rewrite these files: they stand for what users have stored."""
    found = outputs(STORED / f"{name}.safetensors")
    np.testing.assert_allclose(found["posteriors"], EXPECTED[name]["posteriors"], atol=2e-3)
    assert found["labels"] == EXPECTED[name]["labels"]


@pytest.mark.parametrize("name", EXPECTED)
def test_saving_loses_nothing(name, tmp_path):
    save_model(load_model(STORED / f"{name}.safetensors"), tmp_path / "again")
    arrays, about = read_packed(STORED / f"{name}.safetensors")
    about["front_end"] = json.loads(json.dumps(asdict(FeatureSettings()))) | about["front_end"]
    if name == "clips":
        about["decoder"]["presence_frames"] = 15
    np.testing.assert_equal(
        read_packed(tmp_path / "again"), (arrays, about | {"format_version": FORMAT_VERSION})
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
    write_packed(tmp_path / "later", Packed({}, {"format_version": 3}))
    for name, message in (
        ("cut", "cut short"),
        ("foreign", "not a dsn-speech model"),
        ("later", "format 3.*Upgrade"),
        ("gone", "no such"),
    ):
        with pytest.raises(DsnError, match=message):
            load(tmp_path / name)


def leaves(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from leaves(value[key])


def require_well_formed(said, posteriors, labels):
    np.testing.assert_allclose(posteriors.sum(axis=1), 1, atol=1e-4)
    assert posteriors.shape[1] == len(labels)
    answers = [(s.label, s.probability) for s in said.segments or ()] + list(said.ranking)
    assert all(label in labels and 0 <= probability <= 1 for label, probability in answers)
    times = [time for s in said.segments or () for time in (s.start, s.end)]
    assert [0, *times, said.duration] == sorted([0, *times, said.duration])


@pytest.mark.parametrize("name", ["tuned", "clips", "summary"])
def test_damaged_metadata_is_refused_or_harmless(name, tmp_path):
    """Harmless damage changes no answer. Or it gives a value that a sound model could have, such
    as another offset, and then the answer is still well formed.
    """

    def answer(path):
        classifier = load(path, device="cpu")
        samples = np.sin(np.arange(4000.0) ** 1.3)
        return (
            classifier.classify(samples, 16000),
            classifier.posteriors(samples, 16000),
            classifier.labels,
        )

    def kind(value):
        return float if isinstance(value, int) else type(value)

    whole = answer(STORED / f"{name}.safetensors")
    rng = random.Random(0)
    outcomes = Counter()
    for _ in range(250):
        arrays, about = read_packed(STORED / f"{name}.safetensors")
        holder, key = rng.choice(list(leaves(about)))
        before = holder[key]
        holder[key] = rng.choice([None, -1, 0, 7, 10**12, 0.5, "x", [], {}])
        write_packed(tmp_path / "model", Packed(arrays, about))
        try:
            damaged = answer(tmp_path / "model")
        except DsnError:
            outcomes["refused"] += 1
            continue
        require_well_formed(*damaged)
        if damaged[0] == whole[0] and np.array_equal(damaged[1], whole[1]):
            outcomes["unchanged"] += 1
        else:
            assert kind(holder[key]) is kind(before), (key, before, holder[key])
    assert outcomes["refused"] > 150
    assert outcomes["unchanged"] > 0


def test_a_stack_of_summary_blocks_is_saved_whole(phones, tmp_path):
    model = load_model(phones.folder)
    model = replace(model, network=replace(model.network, average=2, shifts=2))
    assert all(block.summariser for block in model.network.blocks)
    save_model(model, tmp_path / "model")
    features = [torch.randn(50, 39, generator=torch.Generator().manual_seed(0))]
    before, after = (
        next(frame_scores(own.network, features)) for own in (model, load_model(tmp_path / "model"))
    )
    np.testing.assert_array_equal(before, after)
    assert not np.allclose(
        before, next(frame_scores(phones.result.model.trained.network, features))
    )
