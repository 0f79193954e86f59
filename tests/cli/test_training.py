import json
import shutil
import struct
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from support import SMALL, phone_corpus, sentence, sets, shared, write_audio

from dsn_speech.corpora.reading import DEMO
from dsn_speech.formats.columns import read_phn
from dsn_speech.formats.textgrid import TextGrid, interval_tier, write_textgrid
from dsn_speech.networks.dsn import Stack
from dsn_speech.tasks.registry import load_model, save_model
from dsn_speech.tasks.scoring import edit_distance
from dsn_speech.workflows.unfinished import save_growth

METRICS = ["frame_state_error", "frame_phone_error", "segment_error", "phone_error_rate"]


def results(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))


def test_classify_and_evaluate_repeat_the_runs_scores_on_real_speech(cli, tmp_path):
    done = cli("run", "demo", *sets(*SMALL, "model.width=64", "labels.state_labels=realigned"))
    folder = tmp_path / "runs/demo"
    assert "block 2: frame error train" in done.err
    assert {p.name for p in folder.glob("[!.]*")} == {
        "model.safetensors",
        "recipe.toml",
        "results.json",
        "report.html",
    }
    scored, errors, total = results(folder), 0, 0
    assert 5 < scored["phone_error_rate"] < 45
    assert scored["calibration"]["brier"] < scored["calibration"]["brier_of_constant"]

    for line in map(
        json.loads,
        cli("classify", DEMO / "test", "--model", folder, "--format", "json").out.splitlines(),
    ):
        reference = [s.label for s in read_phn((DEMO / line["file"]).with_suffix(".phn"), 16000)]
        errors += edit_distance(reference, [s["label"] for s in line["segments"]])
        total += len(reference)
    assert 100 * errors / total == pytest.approx(scored["phone_error_rate"])

    again = json.loads(cli("evaluate", DEMO, "--model", folder / "model.safetensors", "--json").out)
    assert [again[m] for m in METRICS] == pytest.approx([scored[m] for m in METRICS])
    assert again["boundaries"]["within_50_ms"] > 85

    # The error after a block is that of the model cut there.
    model = load_model(folder)
    save_model(replace(model, network=Stack(model.network.blocks[:1])), tmp_path / "cut")
    cut = json.loads(cli("evaluate", DEMO, "--model", "cut", "--json").out)
    by_block = [block["phone_error_rate"] for block in scored["blocks"]]
    assert by_block == pytest.approx([cut["phone_error_rate"], scored["phone_error_rate"]])
    assert scored["blocks"][1]["dev_phone_error_rate"] == pytest.approx(
        scored["dev"]["phone_error_rate"]
    )
    assert f"after each block: {by_block[0]:.1f}, {by_block[1]:.1f}" in done.out
    assert "front end: mfcc; descent: minibatch Shampoo" in done.out


def test_the_saved_recipe_repeats_the_model_exactly(cli, phones, tmp_path):
    cli(
        "run",
        phones.folder / "recipe.toml",
        "--data",
        phones.corpus,
        "--out",
        "again",
        "--device",
        "cpu",
    )
    assert (tmp_path / "again/model.safetensors").read_bytes() == (
        phones.folder / "model.safetensors"
    ).read_bytes()


def test_exported_features_read_back_give_the_same_scores(cli, phones, tmp_path):
    cli("features", phones.corpus, "--out", "own")
    cli("run", "demo", "--data", phones.corpus, "--out", "a", *sets(*SMALL))
    cli(
        "run",
        "demo",
        "--data",
        "own",
        "--out",
        "b",
        *sets(*SMALL, "features.kind=npy", "features.hop_ms=10"),
    )
    assert [results(tmp_path / "b")[m] for m in METRICS] == [
        results(tmp_path / "a")[m] for m in METRICS
    ]
    assert "sil" in cli("classify", "own/test", "--model", "b").out


def test_features_of_one_recording(cli, phones, tmp_path):
    cli(
        "features",
        phones.corpus / "dev/spk3/u0.wav",
        "--out",
        "x.npz",
        "--splice",
        *sets("model.context=[-1,0,1]"),
    )
    arrays = np.load(tmp_path / "x.npz")
    assert arrays["X"].shape == (len(arrays["T"]), 117)
    np.testing.assert_array_equal(arrays["X"][1:, :39], arrays["X"][:-1, 39:78])
    assert arrays["labels"][arrays["T"][0] // 3] == "sil"


@pytest.mark.parametrize(
    ("stop", "passes", "place"),
    [
        (KeyboardInterrupt(), "summary", "cut at step 16"),
        (OSError(28, "No space left on device"), "posteriors", "cut after block 2, at step 16"),
    ],
)
def test_an_interrupted_run_resumes_to_the_same_model_but_not_into_a_change(
    cli, phones, tmp_path, monkeypatch, stop, passes, place
):
    corpus = shutil.copytree(phones.corpus, tmp_path / "corpus")
    words = [
        "run",
        "demo",
        "--data",
        corpus,
        *sets(*SMALL, "model.blocks=3", "model.early_stop=false", f"model.passes={passes}"),
    ]

    def failing(path, growth, fingerprint):
        is_last = passes == "summary" or len(growth.blocks) == 2
        if is_last and growth.snapshot and growth.snapshot.steps > 16:
            raise stop
        save_growth(path, growth, fingerprint)

    with monkeypatch.context() as patch:
        patch.setattr("dsn_speech.training.snapshots.SECONDS_BETWEEN", 0)
        patch.setattr("dsn_speech.workflows.run.save_growth", failing)
        cli(*words, "--out", "cut", status=1 if isinstance(stop, OSError) else 130)
    assert [p.name for p in (tmp_path / "cut").glob("[!.]*")] == ["unfinished.safetensors"]

    assert "another recipe, corpus" in cli(*words, "--out", "cut", "--set", "seed=1", status=1).err
    labels = corpus / "train/spk0/u0.phn"
    original = labels.read_bytes()
    labels.write_bytes(original.replace(b" a", b" i"))
    assert "another recipe, corpus" in cli(*words, "--out", "cut", status=1).err
    labels.write_bytes(original)

    resumed = cli(*words, "--out", "cut").err
    assert place in resumed
    assert ("block 1:" in resumed) == (passes == "summary")
    cli(*words, "--out", "whole")
    assert (tmp_path / "cut/model.safetensors").read_bytes() == (
        tmp_path / "whole/model.safetensors"
    ).read_bytes()


def test_no_run_is_overwritten_and_no_corpus_written_to(cli, phones, tmp_path):
    before = (phones.folder / "model.safetensors").read_bytes()
    assert "--overwrite" in cli("train", phones.corpus, "--out", phones.folder, status=1).err
    assert (
        "inside the corpus"
        in cli("train", phones.corpus, "--out", phones.corpus / "run", status=1).err
    )
    assert (phones.folder / "model.safetensors").read_bytes() == before
    for _ in range(2):
        cli("run", "demo", "--data", phones.corpus, *sets(*SMALL, "model.blocks=1"))
    assert sorted(p.name for p in (tmp_path / "runs").iterdir()) == ["demo", "demo-2"]


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_train_stacks_users_labels_on_another_model_and_they_stay_text(cli, phones, tmp_path):
    corpus = phone_corpus(tmp_path / "mine", ".TextGrid", seed=1)
    (tmp_path / "map").write_text("a <b>\ni =1+1\nS [red]\ns $x^$\n")
    cli(
        "train",
        corpus,
        "--map",
        "map",
        "--from",
        phones.folder,
        "--out",
        "run",
        *sets(*SMALL, "augment.copies=0"),
    )
    base, model = load_model(phones.folder), load_model(tmp_path / "run")
    assert model.network.blocks[0].layers[0].weight.equal(base.network.blocks[0].layers[0].weight)
    page = Tags((tmp_path / "run/report.html").read_text(encoding="utf-8"))
    assert "<b>" in page.text
    assert "b" not in page.tags
    assert [source[:15] for source in page.sources] == ["data:image/png;"] * 2
    wav = corpus / "spk0/u0.wav"
    assert "[red]" in cli("classify", wav, "--model", "run", "--plot", "p.png").out
    assert ",'=1+1," in cli("classify", wav, "--model", "run", "--format", "csv").out

    # The corpus gives no split, and yet what the model was trained on is not scored.
    again = json.loads(cli("evaluate", corpus, "--model", "run", "--json").out)
    assert (again["utterances"], again["frame_state_error"]) == (
        4,
        results(tmp_path / "run")["frame_state_error"],
    )


def test_evaluate_repeats_a_split_into_stretches_and_remembers_the_tier(cli, tmp_path):
    samples, segments = sentence(np.random.default_rng(0), words=120)
    end = segments[-1].end
    tiers = tuple(interval_tier(name, segments, 0, end) for name in ("words", "IPA"))
    wav = write_audio(tmp_path / "mine/a.wav", samples)
    wav.with_suffix(".TextGrid").write_text(
        write_textgrid(TextGrid(0, end, tiers)), encoding="utf-8"
    )
    assert (
        "same speaker"
        in cli(
            "train", "mine", "--tier", "IPA", "--from", "none", "--out", "run", *sets(*SMALL)
        ).out
    )
    again = json.loads(cli("evaluate", "mine", "--model", "run", "--json").out)
    assert again["totals"] == results(tmp_path / "run")["totals"]


def test_a_label_that_training_never_saw_is_an_error_and_is_listed(cli, phones, tmp_path):
    corpus = shutil.copytree(phones.corpus / "test", tmp_path / "c")
    for path in corpus.rglob("*.phn"):
        path.write_bytes(path.read_bytes().replace(b" a\n", b" new\n"))
    scored = json.loads(cli("evaluate", corpus, "--model", phones.folder, "--json").out)
    assert scored["unseen_labels"] == {"new": 12}
    assert scored["phone_error_rate"] == pytest.approx(100 * 12 / 76)


def test_benchmark_compares_every_family_and_reuses_only_what_matches(cli, phones, tmp_path):
    small = [
        f"presets.{name}.{key}"
        for name in ("paper", "tensor", "kernel", "dbn", "mlp", "tdnn")
        for key in ("width=12", "blocks=1", "epochs=1")
    ]
    words = ["benchmark", "demo", "--data", phones.corpus, "--out", "b", *sets(*SMALL, *small)]
    assert "Tensor DSN" in cli(*words).out
    rows = {row["model"]: row for row in json.loads((tmp_path / "b/benchmark.json").read_text())}
    assert list(rows) == ["tuned", "paper", "tensor", "kernel", "dbn", "mlp", "tdnn"]
    assert rows["mlp"].keys() >= {
        "train_seconds",
        "device",
        "precision",
        "peak_memory_mb",
        "parameters",
        *METRICS,
    }
    gap, (low, high) = (
        rows["mlp"]["phone_error_rate"] - rows["dbn"]["phone_error_rate"],
        rows["mlp"]["difference_interval"],
    )
    assert low - 1e-9 <= gap <= high + 1e-9
    assert {p.suffix for p in (tmp_path / "b").glob("benchmark.*")} == {
        ".json",
        ".md",
        ".csv",
        ".tex",
        ".png",
    }
    assert (
        len((tmp_path / "b/hypotheses/dbn-seed0.txt").read_text(encoding="utf-8").splitlines()) == 4
    )

    again = cli(*words, "--models", "dsn,dbn", "--seeds", "2", "--set", "presets.dbn.width=13")
    assert [line for line in again.err.splitlines() if "reused" in line] == [
        "tuned-seed0 is finished, and is reused"
    ]
    assert "±" in again.out


def test_clips_go_through_evaluate_and_benchmark(cli, clips):
    scored = json.loads(cli("evaluate", clips.corpus, "--model", clips.folder, "--json").out)
    assert scored["clip_error"] == clips.results["clip_error"] == 0
    assert (
        "Clip error"
        in cli(
            "benchmark",
            clips.folder / "recipe.toml",
            "--data",
            clips.corpus,
            "--models",
            "mlp",
            *sets("presets.mlp.width=16"),
        ).out
    )


def test_the_mnist_recipe_runs_on_idx_files(cli, tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "idx").mkdir()
    for prefix in ("train", "t10k"):
        digits = rng.integers(4, size=240).astype(np.uint8)
        images = (np.eye(4)[digits] * 150 + rng.integers(99, size=(240, 4))).astype(np.uint8)
        (tmp_path / f"idx/{prefix}-images-idx3-ubyte").write_bytes(
            struct.pack(">4I", 2051, 240, 2, 2) + images.tobytes()
        )
        (tmp_path / f"idx/{prefix}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 2049, 240) + digits.tobytes()
        )
    cli(
        "run",
        "mnist",
        "--data",
        "idx",
        *sets("model.width=16", "model.iterations=2", "model.epochs=1", "model.rbm_epochs=1"),
    )
    assert (
        json.loads(cli("evaluate", "idx", "--model", "runs/mnist", "--json").out)["clip_error"] == 0
    )


@pytest.mark.parametrize("recipe", ["timit", "timit-paper"])
def test_timit_recipes_name_their_set_phones_and_silence_rule(cli, tmp_path, recipe):
    small = sets(
        "model.width=24",
        "model.blocks=1",
        "model.iterations=1",
        "model.epochs=1",
        "augment.copies=0",
    )
    out = cli("run", recipe, "--data", shared("timit-sample"), *small).out
    assert "61 phones scored as 39 classes; silence is an ordinary token (Kaldi's rule)" in out
    assert "not the full TIMIT" in out
    assert load_model(tmp_path / "runs" / recipe).network.blocks[0].n_outputs == 183


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "librispeech", "--data", "gone"], "gone: no such folder"),
        (["run", "librispeech", "--data", "empty"], "These layouts are read"),
        (["run", "librispeech"], "with --data."),
        (["run", "libri-speech"], "Did you mean 'librispeech'?"),
        (["run", "demo", "--set", "model.widht=3"], "Did you mean 'model.width'?"),
        (
            ["run", "demo", "--set", "model.width=65536", "--set", "model.readout=ridge"],
            "Lower model.width",
        ),
        (["train", "bad"], "a.wav: is not audio"),
        (["evaluate", "bad", "--model", "bad/a.wav"], "is not a dsn-speech model"),
        (["features", "gone.wav", "--out", "x.npz"], "gone.wav: no such"),
    ],
)
def test_bad_input_gets_one_clear_error(cli, tmp_path, words, message):
    for name in ("empty", "bad"):
        (tmp_path / name).mkdir()
    (tmp_path / "bad/a.wav").write_text("text")
    (tmp_path / "bad/a.phn").write_text("0 100 a")
    done = cli(*words, status=1)
    assert message in done.err
    assert (done.err.count("error:"), done.out) == (1, "")


def test_check_prints_json(cli, phones):
    about = json.loads(cli("check", phones.corpus, "--json").out)
    assert (about["utterances"], about["speakers"], about["labels"]["a"], about["problems"]) == (
        20,
        5,
        60,
        [],
    )
    assert "look-alike labels, kept apart: 'S' and 's'" in cli("check", phones.corpus).out


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"torch", "numpy", "rich"}),
        (["recipes"], {"torch", "numpy"}),
        (["check", DEMO / "test"], {"torch"}),
        (
            ["classify", DEMO / "test/nsh/ru_0009.opus"],
            {"scipy", "librosa", "sklearn", "matplotlib"},
        ),
    ],
)
def test_start_up_imports_only_what_it_needs(words, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dsn_speech", *words],
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted
