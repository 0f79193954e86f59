import errno
import json
import os
import shutil
import sys
import tempfile

import numpy as np
import pytest
from support import SMALL, clip_corpus, phone_corpus, sentence, sets, write_audio

from dsn_speech.core import files
from dsn_speech.frontends import cache
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.experiment import Experiment

SAMPLES, _ = sentence(np.random.default_rng(7))
BENCHMARK = ["benchmark", "demo", "--models", "mlp", *sets(*SMALL, "presets.mlp.width=8")]


def test_features_keeps_clips_whose_classes_share_file_names(cli, tmp_path):
    for path in list(clip_corpus(tmp_path / "clips", each=2).rglob("*.wav")):
        path.rename(path.with_name(f"0a0a0a0a_nohash_{path.stem[-1]}.wav"))
    assert "wrote 6 utterances" in cli("features", "clips", "--out", "x").out
    assert len(list((tmp_path / "x").rglob("*.npy"))) == 6


def test_features_never_leaves_arrays_of_two_front_ends_in_one_folder(cli, tmp_path):
    corpus = phone_corpus(tmp_path / "mine", speakers=1, each=3)
    words, coarser = ["features", corpus, "--out", "x", "--overwrite"], sets("features.hop_ms=20")
    cli(*words)
    cli(*words, *coarser)
    for path in list(corpus.rglob("u0.*")):
        path.unlink()
    assert "1 other arrays, such as" in cli(*words, status=1).err
    assert "keeps 1 other arrays" in cli(*words, *coarser).err


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_a_file_that_appears_during_classify_is_not_replaced(
    cli, phones, tmp_path, monkeypatch, overwrite
):
    classify_files = Classifier.classify_files

    def while_another_writes(*arguments, **options):
        files.write_text(tmp_path / "out/x.csv", "theirs")
        return classify_files(*arguments, **options)

    monkeypatch.setattr(Classifier, "classify_files", while_another_writes)
    words = [write_audio(tmp_path / "x.wav", SAMPLES), "--model", phones.folder, *overwrite]
    err = cli("classify", *words, "--format", "csv", "--out", "out", status=1).err
    assert "already exists" in err
    assert (tmp_path / "out/x.csv").read_text() == "theirs"


@pytest.mark.parametrize("command", ["train", "features", "classify"])
def test_an_out_that_is_a_file_is_named(cli, phones, tmp_path, command):
    wav = write_audio(tmp_path / "x.wav", SAMPLES)
    assert "x.wav: is a file" in cli(command, phones.corpus, "--out", wav, status=1).err


def test_a_run_that_finishes_first_is_not_replaced(cli, phones, tmp_path, monkeypatch):
    set_up = Experiment.set_up

    def while_another_finishes(*arguments):
        shutil.copytree(phones.folder, tmp_path / "m")
        return set_up(*arguments)

    monkeypatch.setattr(Experiment, "set_up", while_another_finishes)
    assert "already exists" in cli("train", phones.corpus, "--out", "m", status=1).err
    assert (tmp_path / "m/model.safetensors").read_bytes() == (
        phones.folder / "model.safetensors"
    ).read_bytes()


def test_benchmark_keeps_another_corpus_s_tables_and_overwrite_trains_again(cli, phones, tmp_path):
    other, first = phone_corpus(tmp_path / "other", seed=1), tmp_path / "runs/demo-benchmark"
    cli(*BENCHMARK, "--data", phones.corpus)
    table = (first / "benchmark.json").read_bytes()
    assert "demo-benchmark-2" in cli(*BENCHMARK, "--data", other).out
    assert "--overwrite" in cli(*BENCHMARK, "--data", other, "--out", first, status=1).err
    assert (first / "benchmark.json").read_bytes() == table
    assert "reused" in cli(*BENCHMARK, "--data", phones.corpus).err
    assert "reused" not in cli(*BENCHMARK, "--data", phones.corpus, "--overwrite").err


def test_benchmark_says_that_its_baselines_are_stacked(cli, phones, tmp_path):
    done = cli(*BENCHMARK, "--data", phones.corpus, "--out", "b", "--set", "base=english")
    assert "baselines included, is stacked" in done.out
    for name in ("benchmark.md", "benchmark.tex", "report.html"):
        assert "MLP on english" in (tmp_path / "b" / name).read_text(encoding="utf-8")
    assert json.loads((tmp_path / "b/benchmark.json").read_bytes())[0]["base"] == "english"


def test_what_a_kill_left_is_swept_but_not_a_running_jobs_file(cli, phones, tmp_path, monkeypatch):
    monkeypatch.setenv("DSN_SPEECH_CACHE", str(tmp_path / "cache"))
    for folder in ("out", "cache/features"):
        files.write_text(tmp_path / folder / f".{'0' * 32}.part", "half")
    with files.atomic(tmp_path / "out/running") as file:
        file.write(b"whole")
        cli("classify", write_audio(tmp_path / "x.wav", SAMPLES), "--out", "out")
        cli("features", "x.wav", "--out", "x.npz")
    assert (tmp_path / "out/running").read_bytes() == b"whole"
    assert list(tmp_path.rglob("*.part")) == []


def test_a_sweep_spares_a_file_that_its_job_has_yet_to_lock(tmp_path):
    new, old = (tmp_path / f".{digit * 32}.part" for digit in "01")
    new.touch()
    old.touch()
    os.utime(old, (0, 0))
    files.sweep(tmp_path)
    assert (new.exists(), old.exists()) == (True, False)


@pytest.mark.parametrize(
    "writer",
    [(cache, "write_bytes"), (tempfile, "TemporaryFile")],
    ids=["features", "scratch"],
)
def test_a_full_cache_disk_is_named(cli, phones, tmp_path, monkeypatch, writer):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setenv("DSN_SPEECH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(*writer, full)
    error = cli("run", "demo", "--data", phones.corpus, *sets(*SMALL), status=1).err
    assert f"{tmp_path / 'cache'}: the feature cache cannot be written (No space" in error


def test_long_names_stop_no_batch(cli, phones, tmp_path):
    for name in ("x" * 250, "x" * 249 + "y", "é" * 125, "z"):
        write_audio(tmp_path / f"in/{name}.wav", SAMPLES)
    words = ["--model", phones.folder, "--format", "textgrid", "--out", "out"]
    assert cli("classify", "in", "n" * 300, *words, status=1).err.count("error:") == 1
    assert len(list((tmp_path / "out").glob("*.TextGrid"))) == 4


@pytest.mark.skipif(sys.platform == "win32", reason="makes a symbolic link")
@pytest.mark.parametrize("out", ["loop", "loop/inside"])
@pytest.mark.parametrize(
    "words", [["train"], ["features"], ["classify", "--fill"], ["benchmark", "demo", "--data"]]
)
def test_a_looping_out_link_is_one_clear_error(cli, phones, tmp_path, words, out):
    (tmp_path / "loop").symlink_to("loop")
    assert "leads back to itself" in cli(*words, phones.corpus, "--out", out, status=1).err
