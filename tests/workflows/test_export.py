"""Exported files in onnxruntime, against the same models in torch."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from encoders import features_of, front_end_of, tiny_wav2vec
from support import ROOT, WORDS, sentence, word_clip, write_audio

import dsn_speech
from dsn_speech import Classifier, DsnError
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.frontends.kinds import design_front_end
from dsn_speech.frontends.precomputed import NO_FRONT_END
from dsn_speech.model.model import Model
from dsn_speech.model.onnx import file as onnx_file
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.layer import Layer
from dsn_speech.tasks.registry import load_model

STORED = ROOT / "tests/stored"
SPEECH = sentence(np.random.default_rng(0), words=10)[0]
SILENCE = np.zeros(25_000, np.float32)
# Its level changes, so that the mean of the nearest 30 s of speech does too.
LONG = np.concatenate([gain * SPEECH for gain in (1, 0.3, 0.6, 0, 0.2, 1, 0.4, 0.8, 0.3)])
SOUNDS = {
    "one zero": SILENCE[:1],
    "under a frame": SPEECH[9000:9070],
    "0.3 s": SPEECH[4000:8800],
    "half a frame over": SPEECH[: 50 * 320 + 160],
    "just under that": SPEECH[: 50 * 320 + 159],
    "zeros": SILENCE,
    "DC offset": SPEECH[:40_000] + 0.3,
    "quiet": SPEECH[:40_000] * 1e-4,
    "silent ends": np.concatenate([SILENCE, SPEECH[4000:30_001], SILENCE]),
    "long": LONG,
}


def posteriors(session, samples):
    return session.run(["posteriors"], {"samples": samples})[0]


def assert_same_answers(path, classifier):
    onnx.checker.check_model(path)
    session = onnxruntime.InferenceSession(path)
    rate = int(session.get_modelmeta().custom_metadata_map["rate"])
    assert rate == classifier.trained.front_end.settings.sample_rate
    for name, samples in SOUNDS.items():
        expected = classifier.posteriors(samples, rate)
        found = posteriors(session, samples)
        np.testing.assert_allclose(found, expected, atol=1e-3, rtol=0, err_msg=name, strict=True)
    assert np.ptp(expected, axis=0).max() > 0.3, "a model that ignores its input shows nothing"

    # Torch may hear its own rounding in a constant, so there silence is the oracle.
    for length in (1, 5000):
        expected = classifier.posteriors(SILENCE[:length], rate)
        found = posteriors(session, SILENCE[:length] + 0.3)
        np.testing.assert_allclose(found, expected, atol=1e-3, rtol=0, strict=True)


def assert_exports(model, folder, oracle=None):
    path = dsn_speech.export(Classifier(model), folder / "model.onnx")
    assert_same_answers(path, Classifier(oracle or model))


def layer(inputs, outputs):
    return Layer(2 * torch.randn(inputs, outputs) / inputs**0.5, 0.1 * torch.randn(outputs))


def plain_view(source, width, offsets):
    return View(source, tuple(offsets), torch.zeros(width), torch.ones(width))


def features_view(front_end, offsets):
    features = features_of(front_end, SPEECH, front_end.settings.sample_rate)
    return View(FEATURES, offsets, features.mean(dim=0), 1 / features.std(dim=0))


def probe_on(front_end):
    """A model with random weights, which every value of its features moves."""
    torch.manual_seed(0)
    view = features_view(front_end, (0,))
    block = Block((view,), "relu", (layer(view.width, 4),))
    return Model("phones", "tuned", tuple("abcd"), 1, Stack((block,)), front_end, None)


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    """Exported by a process of its own, since libraries say some things only once."""
    path = tmp_path_factory.mktemp("english") / "english.onnx"
    words = [sys.executable, "-m", "dsn_speech", "export", "english", "--out", path]
    return path, subprocess.run(words, capture_output=True, text=True, check=True)


def test_the_english_model_answers_as_in_torch(english):
    assert_same_answers(english[0], dsn_speech.load(device="cpu"))


def test_the_command_writes_one_file_and_says_nothing_else(english):
    path, done = english
    assert re.fullmatch(r"wrote \S+english\.onnx \(\d+\.\d MB\)\n", done.stdout)
    assert done.stderr == ""
    assert list(path.parent.iterdir()) == [path]


def test_the_file_describes_its_model_and_not_the_machine(english):
    session = onnxruntime.InferenceSession(english[0])
    about = session.get_modelmeta().custom_metadata_map
    assert json.loads(about.pop("labels")) == list(dsn_speech.load().labels)
    assert about == {"task": "phones", "rate": "16000", "hop": "0.01", "thresholds": "{}"}
    assert [own.shape for own in session.get_inputs()] == [["length"]]
    assert [own.shape for own in session.get_outputs()] == [["frames", 40]]
    data = english[0].read_bytes()
    assert [text for text in (str(ROOT), sys.prefix, '.py"') if text.encode() in data] == []


def test_the_manuals_lines_spot_keywords_without_torch(clips, cli, tmp_path):
    (tmp_path / "my-words.onnx").write_text("old")
    cli("export", clips.folder, "--out", "my-words.onnx", "--overwrite")
    assert_same_answers(tmp_path / "my-words.onnx", clips.result.model)
    about = {own.key: own.value for own in onnx.load("my-words.onnx").metadata_props}
    assert json.loads(about["thresholds"]) == clips.result.model.thresholds
    assert about["task"] == "clips"

    rng = np.random.default_rng(1)
    meeting = np.concatenate([word_clip(word, rng, seconds=2) for word in WORDS])
    write_audio(tmp_path / "meeting.wav", meeting, subtype="PCM_16")
    page = (ROOT / "docs/export.md").read_text(encoding="utf-8")
    (lines,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    barred = "import sys; sys.modules.update(torch=None, dsn_speech=None)\n"
    printed = subprocess.check_output([sys.executable, "-c", barred + lines], text=True)

    heard = [line.split() for line in printed.splitlines()]
    for number, word in enumerate(WORDS):
        own = [(float(start), float(end)) for start, end, label in heard if label == word]
        start, end = max(own, key=lambda span: span[1] - span[0])
        assert 2 * number < (start + end) / 2 < 2 * (number + 1)


def test_every_hidden_map_and_kind_of_estimate_on_filterbanks_at_8_khz(tmp_path):
    torch.manual_seed(0)
    settings = FeatureSettings(kind="fbank", sample_rate=8000, normalise="none", deltas=1)
    front_end = design_front_end(settings)
    blocks = []
    passes = ("outputs", "states", "posteriors", "outputs")
    for number, (name, hidden_map) in enumerate(HIDDEN_MAPS.items()):
        views = [features_view(front_end, (-3, 0, 2))]
        if blocks:
            views.append(plain_view(number - 1, blocks[-1].n_estimates, (-7, 0, 9)))
        layers = layer(sum(view.width for view in views), 9), layer(hidden_map.size(9), 6)
        blocks.append(Block(tuple(views), name, layers, layer(6, 6), 2, passes[number], stride=2))
    network = Stack(tuple(blocks), average=2, shifts=2)
    assert_exports(Model("phones", "paper", tuple("abc"), 2, network, front_end, None), tmp_path)


def test_a_readout_over_an_old_files_summaries_on_live_mfccs(tmp_path):
    torch.manual_seed(0)
    model = load_model(STORED / "summary.safetensors")
    below = model.network.blocks
    view = plain_view(len(below) - 1, below[-1].n_estimates, range(-120, 9, 4))
    outputs = model.network.n_outputs
    top = Block((view,), "relu", (layer(view.width, outputs),), layer(outputs, outputs))
    live = replace(model.front_end, settings=replace(model.front_end.settings, normalise="live"))
    assert_exports(replace(model, network=Stack((*below, top)), front_end=live), tmp_path)


def test_whisper_in_fading_windows_beside_mfccs_is_exported_in_float32(whisper, tmp_path):
    model = probe_on(front_end_of(whisper, encoder_seconds=2.0))
    narrow = front_end_of(whisper, encoder_seconds=2.0, encoder_precision="int8")
    assert_exports(replace(model, front_end=narrow), tmp_path, oracle=model)


def test_whisper_in_live_windows(whisper, tmp_path):
    keys = {"encoder_seconds": 1.28, "hop_ms": 20, "normalise": "live", "encoder_mfcc": False}
    assert_exports(probe_on(front_end_of(whisper, **keys)), tmp_path)


def test_wav2vec(tmp_path):
    tiny_wav2vec(tmp_path)
    keys = {"encoder_layers": (1,), "encoder_seconds": 5.0, "hop_ms": 20, "encoder_mfcc": False}
    assert_exports(probe_on(front_end_of(tmp_path, **keys)), tmp_path)


@pytest.mark.parametrize("front_end", [design_front_end(FeatureSettings(kind="npy")), NO_FRONT_END])
def test_a_model_that_takes_no_audio_is_refused(front_end, tmp_path):
    model = replace(load_model(STORED / "mlp.safetensors"), front_end=front_end)
    with pytest.raises(DsnError, match="Export one that was trained on audio"):
        dsn_speech.export(Classifier(model), tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("old.onnx", "already exists. Choose another place, or pass --overwrite"),
        (".", "is a folder"),
        ("model.safetensors", "does not end in .onnx"),
    ],
)
def test_a_bad_output_is_refused_before_the_model_is_read(cli, tmp_path, out, message):
    (tmp_path / "old.onnx").write_text("old")
    assert message in cli("export", "no-such-model", "--out", out, status=1).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_missing_extra_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert 'pip install ".[export]"' in cli("export", "english", "--out", "a.onnx", status=1).err


def test_a_file_that_answers_wrongly_replaces_nothing(english, monkeypatch, tmp_path):
    model = load_model("english")
    other = replace(
        model, network=replace(model.network, blocks=model.network.blocks[:1], average=1)
    )
    monkeypatch.setattr(onnx_file, "onnx_file", lambda *_: english[0].read_bytes())
    (tmp_path / "old.onnx").write_text("old")
    with pytest.raises(DsnError, match="does not answer as the original does"):
        dsn_speech.export(Classifier(other), tmp_path / "old.onnx", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
