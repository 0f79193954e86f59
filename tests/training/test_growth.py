import copy
from dataclasses import replace

import pytest
import torch
from numerical import blobs, log_posteriors

from dsn_speech.core.errors import DsnError
from dsn_speech.core.presets import PRESETS, preset
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.networks.dsn import Stack
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import Growth, TrainingData, grow
from dsn_speech.training.memory import require_fit

DATA = TrainingData(blobs(1500), blobs(500, seed=1), 3)


KINDS = [*PRESETS, "in turn", "full-batch"]


def small(kind, **changes):
    values = {
        "width": (16,),
        "context": (0,),
        "epochs": (8.0,),
        "early_stop": False,
        "learning_rate": 0.05,
        "input_noise": 0.0,
        "start_scale": 1.0,
        "start_bias": 0.0,
        "readout_rate": 1.0,
        "ridge": 0.01,
        "weight_decay": 0.0,
    }
    summaries = {"summary": 8, "stride": 1, "taps": 0, "readout_context": (0,), "chunk": 8}
    estimates = {"blocks": 2, "lower_context": (0,), "lower_stride": 1}
    name, own = {
        "tuned": ("tuned", summaries | {"blocks": 2}),
        "tdnn": ("tdnn", summaries | {"layers": (3,)}),
        "in turn": ("tuned", estimates),
        "full-batch": ("paper", estimates | {"fit": "full-batch", "iterations": 40}),
        "dbn": ("dbn", {"layers": (2,), "epochs": (24.0,), "batch_size": 64}),
        "mlp": ("mlp", {}),
        "kernel": ("kernel", {"width": (200,), "blocks": 2}),
    }.get(kind, (kind, estimates | {"epochs": (24.0,), "learning_rate": 0.2, "readout_rate": 0.3}))
    return preset(name, **values | own | changes)


def tensors(blocks):
    return [
        [*block.weights, block.head or (), [(v.mean, v.scale) for v in block.views]]
        for block in blocks
    ]


def assert_same(first, second):
    torch.testing.assert_close(tensors(first), tensors(second), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", KINDS)
def test_every_family_learns_what_no_line_separates(name, dtype):
    stack = grow(DATA, small(name), runtime=Runtime(CPU.device, dtype)).stack(small(name))
    assert (log_posteriors(stack, DATA.dev).argmax(dim=1) == DATA.dev.targets).float().mean() > 0.75


@pytest.mark.parametrize("name", ["in turn", "paper", "full-batch"])
def test_training_a_block_changes_no_block_below_it(name):
    frozen = []
    growth = grow(
        DATA, small(name, blocks=3), save=lambda g: frozen.append(copy.deepcopy(g.blocks[-1]))
    )
    assert_same(growth.blocks, frozen)
    assert not torch.equal(frozen[1].layers[0].weight[:4], frozen[0].layers[0].weight)


@pytest.mark.parametrize("lower", ["last", "all"])
@pytest.mark.parametrize("name", ["in turn", "paper", "full-batch"])
def test_the_seed_fixes_the_model_and_resuming_repeats_it(name, lower):
    settings = small(name, blocks=3, lower=lower, epochs=(1.0,), iterations=2, input_noise=0.1)
    whole = grow(DATA, settings, seed=4)
    resumed = grow(DATA, settings, seed=4, growth=Growth((), whole.blocks[:2], whole.reports[:2]))
    assert_same(whole.blocks, resumed.blocks)
    assert_same(whole.blocks, grow(DATA, settings, seed=4).blocks)
    assert not torch.equal(
        whole.blocks[0].layers[0].weight, grow(DATA, settings, seed=5).blocks[0].layers[0].weight
    )
    assert [v.source for v in whole.blocks[2].views] == {"last": [-1, 1], "all": [-1, 0, 1]}[lower]


def test_growth_stops_when_dev_does_and_drops_the_last_block():
    settings = small("in turn", blocks=30, early_stop=True, epochs=(2.0,))
    growth = grow(DATA, settings)
    errors = [report.dev_error for report in growth.reports]
    assert len(errors) < 30
    assert errors[-1] >= errors[-2] == min(errors)
    assert len(growth.stack(settings).blocks) == len(errors) - 1


def test_neighbouring_estimates_help_where_labels_last():
    generator = torch.Generator().manual_seed(0)
    targets = torch.randint(3, (400,), generator=generator).repeat_interleave(20)
    rows = torch.eye(3)[targets] + torch.randn(8000, 3, generator=generator)
    data = TrainingData(
        Frames.of(rows[:6000], None, targets[:6000]),
        Frames.of(rows[6000:], None, targets[6000:]),
        3,
    )
    first, second = grow(
        data, small("in turn", lower_context=(-4, -2, 0, 2, 4), lower_stride=2, epochs=(2.0,))
    ).reports
    assert second.dev_error < 0.6 * first.dev_error


def test_stopping_early_cuts_a_stack_that_trained_in_one_pass():
    growth = grow(DATA, small("tuned", blocks=4))
    errors = (30, 20, 21, 10)
    growth.reports = [replace(r, dev_error=e) for r, e in zip(growth.reports, errors, strict=True)]
    assert len(growth.stack(small("tuned", early_stop=True)).blocks) == 2
    assert len(growth.stack(small("tuned")).blocks) == 4


def test_reports_give_each_blocks_error_on_dev():
    growth = grow(DATA, small("tuned", blocks=3, epochs=(1.0,)))
    for depth, report in enumerate(growth.reports, start=1):
        said = log_posteriors(Stack(tuple(growth.blocks[:depth])), DATA.dev).argmax(dim=1)
        assert report.dev_error == pytest.approx(100 * (said != DATA.dev.targets).double().mean())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", ["tuned", "in turn", "paper", "dbn"])
def test_a_descent_goes_on_from_any_snapshot_to_the_same_model(name, dtype, monkeypatch):
    monkeypatch.setattr("dsn_speech.training.lanes._LEAST_WORK", 1)
    runtime = Runtime(CPU.device, dtype)
    settings = small(name, epochs=(2.0,), input_noise=0.1, dropout=0.1)
    whole = grow(DATA, settings, runtime=runtime)
    saved = []
    with monkeypatch.context() as patch:
        patch.setattr("dsn_speech.training.snapshots.SECONDS_BETWEEN", 0)
        grow(DATA, settings, runtime=runtime, save=lambda g: saved.append(copy.deepcopy(g)))
    for growth in (saved[2], saved[-4]):
        assert growth.snapshot.steps > 0
        assert_same(grow(DATA, settings, runtime=runtime, growth=growth).blocks, whole.blocks)


@pytest.mark.parametrize("lower", ["tuned", "in turn"])
@pytest.mark.parametrize(
    ("upper", "sources"), [("tuned", [[-1, 1], [-1, 1]]), ("in turn", [[-1, 1], [-1, 1, 2]])]
)
def test_new_blocks_stack_on_another_models_frozen_ones(lower, upper, sources):
    base = tuple(grow(DATA, small(lower)).blocks)
    before = copy.deepcopy(base)
    coarse = TrainingData(
        Frames.of(DATA.train.features.rows, None, DATA.train.targets.clamp(max=1)), None, 2
    )
    stack = grow(coarse, small(upper), growth=Growth(base)).stack(small(upper))
    assert_same(stack.blocks[:2], before)
    assert [[v.source for v in block.views] for block in stack.blocks[2:]] == sources
    assert (
        log_posteriors(stack, DATA.dev).argmax(dim=1) == DATA.dev.targets.clamp(max=1)
    ).float().mean() > 0.85


@pytest.mark.parametrize(
    ("changes", "key"), [({"width": (65536,)}, "width"), ({"batch_size": 1 << 20}, "batch_size")]
)
def test_a_recipe_too_big_for_memory_names_the_setting_to_lower(changes, key):
    require_fit(preset("tuned"), 39, 40, 3, available=2 << 30)
    with pytest.raises(DsnError, match=f"Lower model.{key}"):
        require_fit(preset("tuned", **changes), 39, 40, 3, available=2 << 30)
