"""Each family's layers, against `transformers`."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch
from encoders import distance, tiny_wav2vec, tiny_whisper
from torch.nn.functional import pad

from dsn_speech.core.errors import DsnError
from dsn_speech.core.runtime import CPU
from dsn_speech.frontends.encoder.pretrained import Pretrained, read_family
from dsn_speech.frontends.encoder.whisper import QUIETEST_POWER, log_mel


def noise(seconds, seed=0):
    """It swells and fades, so that its frames differ."""
    samples = torch.randn(round(16000 * seconds), generator=torch.Generator().manual_seed(seed))
    return 0.1 * samples * (1.1 + torch.sin(torch.arange(len(samples)) / 900))


def ours(folder, layers, precision="float32", device=CPU.device):
    pretrained = Pretrained.read(folder, read_family(folder), max(layers))
    return pretrained.build(layers, device, precision)


def test_whispers_spectrum_is_that_of_its_feature_extractor(whisper):
    from transformers import WhisperFeatureExtractor

    samples = noise(30)
    theirs = WhisperFeatureExtractor()(samples.numpy(), sampling_rate=16000).input_features[0].T
    spectrum = log_mel(samples, read_family(whisper).fixed_weights()["mel"])
    # Ours is a row later, to centre each frame on its samples, and has a fixed floor.
    expected = np.maximum(theirs[2:-2], (np.log10(QUIETEST_POWER) + 4) / 4)
    np.testing.assert_allclose(spectrum[1:-3], expected, atol=1e-3)


def test_whispers_layers_are_those_of_transformers(tmp_path):
    oracle = tiny_whisper(tmp_path)
    oracle.layer_norm = torch.nn.Identity()
    samples = noise(30)
    spectrum = log_mel(samples, read_family(tmp_path).fixed_weights()["mel"].half().float())
    with torch.no_grad():
        states = oracle(spectrum.T[None], output_hidden_states=True).hidden_states
    expected = torch.cat([states[1][0], states[3][0]], dim=1)
    torch.testing.assert_close(ours(tmp_path, [1, 3])([samples]), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("precision", "most"), [("bfloat16", 0.02), ("int8", 0.04)])
def test_narrow_types_stay_near_float32(whisper, precision, most):
    windows = [noise(1), noise(4, 1), noise(4, 2)]
    assert 0 < distance(ours(whisper, [3], precision)(windows), ours(whisper, [3])(windows)) < most


@pytest.mark.parametrize(("precision", "most"), [("float32", 1e-5), ("int8", 0.01)])
def test_a_window_does_not_hear_its_neighbours_in_a_batch(whisper, precision, most):
    encode = ours(whisper, [3], precision)
    windows = [noise(1, 1), 30 * noise(1, 2), noise(0.02, 3), noise(2.5, 4)]
    assert distance(encode(windows), torch.cat([encode([own]) for own in windows])) < most


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "int8"])
def test_whisper_agrees_on_cuda(whisper, precision):
    windows = [noise(2), noise(1)]
    on_gpu = ours(whisper, [3], precision, torch.device("cuda"))(windows)
    assert distance(on_gpu.cpu(), ours(whisper, [3])(windows)) < 0.04


@pytest.mark.parametrize(
    ("architecture", "keys"),
    [
        ("Wav2Vec2ForCTC", {}),
        ("Wav2Vec2ForPreTraining", {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}),
        ("HubertModel", {}),
        ("WavLMModel", {}),
    ],
    ids=["wav2vec2", "xls-r", "hubert", "wavlm"],
)
def test_the_first_layers_of_the_wav2vec_family_are_those_of_the_whole(
    tmp_path, architecture, keys
):
    oracle = tiny_wav2vec(tmp_path, architecture, **keys)
    samples = noise(1)
    levelled = pad((samples - samples.mean()) / samples.std(correction=0), (40, 40))
    with torch.no_grad():
        states = oracle(levelled[None], output_hidden_states=True).hidden_states
    expected = torch.cat([states[1][0], states[2][0]], dim=1)
    assert len(expected) == 50
    torch.testing.assert_close(ours(tmp_path, [1, 2])([samples]), expected, atol=1e-3, rtol=0)


def test_a_config_cannot_name_code_to_run(tmp_path):
    tiny_wav2vec(tmp_path)
    before = ours(tmp_path, [1])([noise(0.2)])
    config = json.loads((tmp_path / "config.json").read_bytes())
    config |= {"auto_map": {"AutoModel": "own.Model"}, "_attn_implementation": "someone/kernel"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text("raise SystemExit('ran')")
    assert torch.equal(ours(tmp_path, [1])([noise(0.2)]), before)


@pytest.mark.parametrize("damage", ["cut", "missing", "shape", "nan"])
def test_damaged_weights_are_a_clear_error(whisper, tmp_path, damage):
    (tmp_path / "config.json").write_bytes((whisper / "config.json").read_bytes())
    weights = safetensors.torch.load_file(whisper / "model.safetensors")
    bias = weights.pop(name := "model.encoder.conv2.bias")
    if damage != "missing":
        weights[name] = {"shape": bias[1:], "nan": bias * torch.nan}.get(damage, bias)
    data = safetensors.torch.save(weights)
    (tmp_path / "model.safetensors").write_bytes(data[:-9] if damage == "cut" else data)
    with pytest.raises(DsnError, match=r"model\.safetensors: is damaged"):
        ours(tmp_path, [1])
