"""Whole commands on a device that is not the CPU. tests/training/test_gpu.py has the real one."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT, SMALL, phone_string_corpus, sets

from dsn_speech.core.presets import PRESETS


def on_device(*words):
    done = subprocess.run(
        [sys.executable, ROOT / "tests/simulated_gpu.py", *map(str, words)],
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert int(re.search(r"products on the device: (\d+)", done.stderr)[1]) > 0
    return done.stdout


def test_every_preset_trains_and_scores_as_on_the_cpu(cli, phones, tmp_path):
    small = [
        f"presets.{name}.{key}"
        for name in PRESETS.keys() - {"tuned"}
        for key in ("width=12", "epochs=1", "precision=float32")
    ]
    small += [f"presets.{name}.blocks=2" for name in ("paper", "tensor", "kernel")]
    changes = sets(
        *SMALL,
        *small,
        "presets.tensor.start=rbm",
        "presets.tensor.iterations=1",
        "presets.tdnn.layers=2",
        "model.layers=1",
        "labels.state_labels=realigned",
    )
    words = ["benchmark", "demo", "--data", phones.corpus, *changes]
    on_device(*words, "--out", tmp_path / "device")
    cli(*words, "--out", "cpu", "--device", "cpu")
    device, cpu = (
        json.loads((tmp_path / f"{k}/benchmark.json").read_bytes()) for k in ("device", "cpu")
    )
    assert [(row["model"], row["device"]) for row in device] == [(name, "sim") for name in PRESETS]
    assert [row["frame_state_error"] for row in device] == pytest.approx(
        [row["frame_state_error"] for row in cpu], abs=2
    )


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_an_encoder_runs_there(cli, phones, whisper, tmp_path, precision):
    changes = sets(*SMALL, f"features.encoder_precision={precision}", "model.epochs=8")
    on_device("train", phones.corpus, "--encoder", whisper, "--out", tmp_path / "m", *changes)
    there = json.loads((tmp_path / "m/results.json").read_bytes())
    here = json.loads(cli("evaluate", phones.corpus, "--model", "m", "--json").out)
    assert there["device"] == "sim"
    assert there["frame_phone_error"] == pytest.approx(here["frame_phone_error"], abs=1)
    assert there["phone_error_rate"] < 10


def test_a_stacked_clip_model_trains_there_and_classifies_anywhere(cli, phones, clips, tmp_path):
    changes = sets(*SMALL, "augment.copies=1", "model.blocks=3", "model.early_stop=false")
    on_device("train", clips.corpus, "--from", phones.folder, "--out", tmp_path / "m", *changes)
    words = ["classify", clips.corpus / "up", "--model", tmp_path / "m"]
    assert on_device(*words) == cli(*words, "--device", "cpu").out


@pytest.mark.parametrize("readout", ["ridge", "softmax"])
def test_keyword_detectors_are_fitted_there(cli, keywords, tmp_path, readout):
    corpus = shutil.copytree(keywords.corpus, tmp_path / "corpus")
    (corpus / "smart-mirror").rename(corpus / "_unknown_")
    changes = sets(f"model.readout={readout}", "corpus.refit=false")
    options = ["--background", corpus / "_unknown_", *changes]
    on_device("train", corpus, "--encoder", "none", *options, "--out", tmp_path / "m")
    words = ["classify", *keywords.unheard["computer"], "--model", tmp_path / "m"]
    assert on_device(*words) == cli(*words, "--device", "cpu").out
    assert cli(*words).out.count("computer") >= 18  # In each file's name, and in most labels.


def test_transcripts_are_trained_on_and_aligned_there(cli, tmp_path):
    corpus = phone_string_corpus(tmp_path / "c")
    changes = ["--transcripts", "phones", "--from", "none", *sets(*SMALL, "augment.copies=1")]
    on_device("train", corpus, "--out", tmp_path / "m", *changes)
    words = ["align", corpus / "spk0", "--model", tmp_path / "m"]
    assert on_device(*words) == cli(*words, "--device", "cpu").out
