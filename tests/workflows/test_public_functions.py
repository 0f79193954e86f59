"""What the commands do, through Python."""

import json
import re
import shutil
from dataclasses import FrozenInstanceError

import numpy as np
import pandas
import pytest
from support import SMALL, SMALL_VALUES, read, sets

import dsn_speech
from dsn_speech import DsnError

PHONE_METRICS = ["frame_state_error", "frame_phone_error", "segment_error", "phone_error_rate"]


def test_a_runs_attributes_are_its_results_file(phones):
    result = phones.result
    stored = json.loads((result.folder / "results.json").read_bytes())
    for key in stored.keys() - {"dev", "blocks"}:
        assert getattr(result, key) == stored[key]
    assert result.dev.phone_error_rate == stored["dev"]["phone_error_rate"]
    assert result.blocks[0].dev_error == stored["blocks"][0]["dev_error"]
    assert list(result.metrics) == PHONE_METRICS
    assert (result.clip_error, "clip_error" in stored) == (None, False)
    with pytest.raises(FrozenInstanceError):
        result.phone_error_rate = 0


@pytest.mark.parametrize("task", ["phones", "clips"])
def test_evaluate_repeats_a_runs_scores_from_its_model_or_its_folder(task, request):
    run = request.getfixturevalue(task)
    assert isinstance(run.result.model, dsn_speech.Classifier)
    for model in (run.result.model, run.folder, str(run.folder / "model.safetensors")):
        scores = dsn_speech.evaluate(run.corpus, model=model, device="cpu")
        assert (scores.metrics, scores.totals) == (run.result.metrics, run.result.totals)


def test_the_command_and_the_function_write_the_same_model(cli, phones, tmp_path):
    cli(
        "run",
        "demo",
        "--data",
        phones.corpus,
        "--out",
        "command",
        "--empty",
        "ignore",
        *sets(*SMALL),
    )
    dsn_speech.run("demo", phones.corpus, out="python", empty="ignore", overrides=SMALL_VALUES)
    for name in ("model.safetensors", "recipe.toml"):
        assert (tmp_path / "python" / name).read_bytes() == (
            tmp_path / "command" / name
        ).read_bytes()


def test_progress_goes_to_standard_error_unless_it_is_off(phones, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # As Jupyter does.
    for shown in (True, False):
        dsn_speech.run(
            "demo", phones.corpus, tmp_path / str(shown), overrides=SMALL_VALUES, progress=shown
        )
        out, err = capsys.readouterr()
        assert (out, "block 1" in err, bool(err)) == ("", shown, shown)
        assert "\x1b" not in err


def test_rows_load_into_pandas(phones, tmp_path):
    table = pandas.DataFrame(phones.result.rows).set_index("metric")
    assert table["error"].to_dict() == phones.result.metrics
    assert table["dev"].to_dict() == phones.result.dev.metrics

    labels = pandas.DataFrame(dsn_speech.check(phones.corpus).rows).set_index("label")
    assert labels.loc["a"].to_dict() == {"all": 60, "train": 36, "dev": 12, "test": 12}

    overrides = SMALL_VALUES | {"presets.dbn": {"width": 16, "layers": 1}}
    compared = dsn_speech.benchmark(
        "demo", phones.corpus, tmp_path, models=["dsn", "dbn"], seeds=2, overrides=overrides
    )
    stored = pandas.read_json(tmp_path / "benchmark.json")
    for key in ("model", "phone_error_rate", "phone_error_rate_sd", "difference_from_dbn"):
        pandas.testing.assert_series_equal(
            pandas.DataFrame(compared.rows)[key], stored[key], check_dtype=False
        )
    assert "<td" in compared._repr_html_()


def test_results_are_tables_in_jupyter_and_labels_stay_text(tmp_path, phones):
    shown = phones.result._repr_html_()
    assert re.search(
        rf"<td[^>]*>Phone error rate *</td><td[^>]*> *{phones.result.phone_error_rate:.2f}<", shown
    )
    corpus = shutil.copytree(phones.corpus / "test", tmp_path / "corpus")
    for path in corpus.rglob("*.phn"):
        path.write_bytes(path.read_bytes().replace(b" a\n", b" <script>\n"))
    for result in (dsn_speech.check(corpus), dsn_speech.evaluate(corpus, phones.result.model)):
        assert "&lt;script&gt;" in result._repr_html_()
        assert "<script>" not in result._repr_html_()
        assert "<script>" in repr(result)


def test_classify_writes_what_the_command_writes_and_goes_on_past_a_bad_file(cli, phones, tmp_path):
    cli(
        "classify",
        phones.corpus / "test",
        "--model",
        phones.folder,
        "--format",
        "csv",
        "--out",
        "a",
    )
    (tmp_path / "bad.wav").write_text("text")
    places = ["bad.wav", phones.corpus / "test"]
    labelled = dsn_speech.classify(places, phones.result.model, format="csv", out="b")
    assert [error.path.name for error in labelled.errors] == ["bad.wav"]
    assert len(labelled.written) == len(labelled.predictions) == 4
    for path in labelled.written:
        assert path.read_bytes() == (tmp_path / "a" / path.relative_to("b")).read_bytes()
    tables = pandas.concat(map(pandas.read_csv, labelled.written), ignore_index=True)
    pandas.testing.assert_frame_equal(pandas.DataFrame(labelled.rows), tables)


def test_align_takes_a_label_file(phones):
    utterance = read(phones.corpus).utterances[0]
    wav = utterance.source.path
    (said,) = dsn_speech.align(wav, wav.with_suffix(".phn"), phones.folder).predictions
    assert [s.label for s in said.segments] == [s.label for s in utterance.segments]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: dsn_speech.train(run.corpus, run.folder), "pass `overwrite=True`"),
        (lambda run: dsn_speech.train(run.corpus, run.corpus / "x"), "Give `out` a place"),
        (
            lambda run: dsn_speech.train(run.corpus, base=run.result.model),
            "`base` is of type Classifier",
        ),
        (lambda run: dsn_speech.train(run.corpus, run.folder, overwrite="no"), "True or False"),
        (lambda run: dsn_speech.classify(run.corpus, top="3"), "`top` is '3'. Give a whole"),
        (lambda run: dsn_speech.classify(run.result.model, "a.wav"), "`audio` is of type"),
        (lambda run: dsn_speech.classify(np.zeros(99), 16000), "For an array"),
        (lambda run: dsn_speech.evaluate(run.corpus, run.result), "such as a run's .model"),
        (lambda run: dsn_speech.run(run.corpus, "demo"), "is a folder, where a recipe belongs"),
        (lambda run: run.result.model.classify(["a.wav"]), "call classify_files"),
        (lambda run: run.result.model.align("a.wav", run.corpus / "a.phn"), "neither text nor"),
        (lambda run: dsn_speech.run("timit"), "with `data`"),
        (lambda run: dsn_speech.run("demo", overrides={"width": 3}), "`overrides`: unknown key"),
        (lambda run: dsn_speech.run("demo", device="gpu"), "unknown device"),
        (lambda run: dsn_speech.check(run.corpus, empty="pause"), "`empty` is 'pause'"),
        (lambda run: dsn_speech.check(run.corpus, channel=0), "Count channels from 1"),
        (lambda run: dsn_speech.check(run.corpus, encoding="klingon"), "is not known"),
        (lambda run: dsn_speech.evaluate(run.corpus, split="valid"), "unknown `split`"),
        (
            lambda run: dsn_speech.evaluate(run.result.model, run.corpus),
            "`data` is of type Classifier",
        ),
        (lambda run: dsn_speech.benchmark("demo", seeds=0), "`seeds` is 0"),
        (lambda run: dsn_speech.classify(run.corpus, format="praat"), "unknown `format`"),
        (lambda run: run.result.model.classify(np.zeros(99), 16000, find=True), "`find` and"),
    ],
)
def test_errors_name_arguments_and_not_options(phones, call, message):
    with pytest.raises(DsnError, match=re.escape(message)) as raised:
        call(phones)
    assert "--" not in str(raised.value)
