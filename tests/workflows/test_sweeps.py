import csv
import json

import numpy as np
import pytest
from support import SMALL_VALUES, sets

from dsn_speech import DsnError, benchmark, run
from dsn_speech.cli.options import parse_sweep

QUICK = SMALL_VALUES | {"model.epochs": 0.3, "presets.dbn.epochs": 0.3, "presets.dbn.layers": 1}
QUICK |= {"augment.copies": 0}


def test_every_model_runs_with_every_combination(cli, phones, tmp_path):
    words = ["benchmark", "demo", "--data", phones.corpus, "--out", "b", "--models", "dsn,dbn"]
    words += sets(*(f"{key}={value}" for key, value in QUICK.items()))
    done = cli(*words, "--sweep", "model.width=4,16", "--sweep", "presets.tuned.blocks=1,2")
    rows = json.loads((tmp_path / "b/benchmark.json").read_text(encoding="utf-8"))
    assert [(row["model"], *row["swept"].values()) for row in rows] == [
        *(("tuned", width, blocks) for width in (4, 16) for blocks in (1, 2)),
        ("dbn", 4),
        ("dbn", 16),
    ]
    sizes = [row["parameters"] for row in rows]
    assert sizes[0] < sizes[1] < sizes[3] > sizes[2] > sizes[0]
    assert sizes[4] < sizes[5]
    assert [len(row["phone_error_rate_by_block"]) for row in rows] == [1, 2, 1, 2, 1, 1]
    dbn = {row["swept"]["model.width"]: row["phone_error_rate"] for row in rows[4:]}
    for row in rows[:4]:
        gap = row["phone_error_rate"] - dbn[row["swept"]["model.width"]]
        assert row["difference_from_dbn"] == pytest.approx(gap)

    assert done.out.split()[:4] == ["Model", "Descent", "model.width", "presets.tuned.blocks"]
    with (tmp_path / "b/benchmark.csv").open(encoding="utf-8") as file:
        assert [row["presets.tuned.blocks"] for row in csv.DictReader(file)] == [*"1212", "", ""]
    assert (tmp_path / "b/sweep.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "b/sweep.pdf").read_bytes().startswith(b"%PDF")
    assert len(list((tmp_path / "b/hypotheses").iterdir())) == 6

    again = cli(*words, "--sweep", "model.width=16,8")
    assert again.err.count("is reused") == 2


def test_a_row_is_the_run_of_its_values_even_if_they_change_the_features(phones, tmp_path):
    common = {"overrides": QUICK, "progress": False}
    sweep = {"features.kind": ("mfcc", "fbank"), "model.width": np.array([8])}
    result = benchmark("demo", phones.corpus, tmp_path / "b", sweep=sweep, seeds=2, **common)
    assert [(row.model, row.front_end) for row in result.rows] == [
        ("tuned", "mfcc"),
        ("tuned", "fbank"),
    ]
    alone = [
        run(
            "demo",
            phones.corpus,
            tmp_path / str(seed),
            overrides=QUICK | {"features.kind": "fbank", "model.width": 8, "seed": seed},
        ).frame_state_error
        for seed in (0, 1)
    ]
    assert result.rows[1].frame_state_error == pytest.approx(np.mean(alone))
    assert result.rows[1].frame_state_error_sd == pytest.approx(np.std(alone, ddof=1))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("k=256,512", [256, 512]),
        ("k = 1e-3, 0.5,", [0.001, 0.5]),
        ("k=mfcc, fbank", ["mfcc", "fbank"]),
        ("k=[1,2],[3]", [[1, 2], [3]]),
        ("k=true,false", [True, False]),
    ],
)
def test_values_are_read_as_people_type_them(text, values):
    assert parse_sweep([text]) == {"k": values}


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("model.width", "has no values"),
        ("model.widht=1,2", "--sweep: unknown key 'model.widht'. Did you mean 'model.width'?"),
        ("model.width=64,0", "--sweep: model.width is 0"),
        ("model.ridge=1,10", "none of these models reads"),
        ("seed=1,2", "Use --seeds"),
        ("model.preset=dbn,mlp", "Use --models"),
        ("presets.dbn.width=8,16", "Add it to --models"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_training(cli, tmp_path, sweep, message):
    assert message in cli("benchmark", "demo", "--sweep", sweep, status=1).err
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        (["model.width=8,16"], "not a dict"),
        ({"model.width": []}, "no values"),
        ({"model.width": range(2, 100), "model.blocks": range(1, 20)}, "1862 combinations"),
        ({"model.width": range(2, 10**6)}, "combinations"),
    ],
)
def test_a_bad_sweep_in_python(sweep, message):
    with pytest.raises(DsnError, match=message):
        benchmark("demo", sweep=sweep)
