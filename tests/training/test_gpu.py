"""Needs only torch and numpy. Without a GPU, fake CUDA-like tensors still catch device mix-ups."""

from dataclasses import replace

import pytest
import torch
from numerical import blobs, log_posteriors, plain_job
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dsn_speech.core.errors import DsnError
from dsn_speech.core.model_settings import PRESETS, preset
from dsn_speech.core.runtime import CPU, Runtime, choose_runtime
from dsn_speech.training import growth
from dsn_speech.training.blocks import random_layers
from dsn_speech.training.growth import TrainingData, grow
from dsn_speech.training.minibatch import Backprop, fit_head, fit_minibatch
from dsn_speech.training.rbm import pretrain
from dsn_speech.training.ridge import NormalEquations, lower_gradient, solve_upper

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
META = torch.device("meta")


def tiny(name):
    return preset(
        name,
        width=(8,),
        context=(-1, 0),
        blocks=min(2, preset(name).stacking.blocks),
        iterations=2,
        epochs=(0.2,),
        rbm_epochs=0.2,
        early_stop=False,
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_missing_gpu_is_a_clear_error():
    with pytest.raises(DsnError, match="sees no GPU"):
        choose_runtime("cuda")


class OneDevice(TorchDispatchMode):
    """Refuses an operation on tensors of two devices, and records the name of each."""

    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        leaves = tree_leaves((args, kwargs))
        devices = {leaf.device for leaf in leaves if isinstance(leaf, torch.Tensor) and leaf.dim()}
        assert len(devices) < 2, name
        self.names.add(name)
        return operation(*args, **kwargs or {})


def small_job(name, runtime, frames):
    job = plain_job(frames, preset(name, width=(8,), dropout=0.1, epochs=(1.0,)))
    return replace(job, runtime=runtime)


@pytest.mark.parametrize("name", PRESETS)
def test_steps_stay_on_the_device_and_never_read_from_it(name, monkeypatch):
    """Reading a meta tensor, which on a GPU would wait for it, raises."""
    monkeypatch.setattr("dsn_speech.training.minibatch._HEAD_STEPS", 2)
    job = small_job(name, Runtime(META), blobs(100))
    layers = random_layers(job)
    with OneDevice() as operations:
        if job.settings.block.readout == "ridge":
            lower, upper = (layer.to(job.runtime) for layer in layers)
            results = [lower_gradient(job, lower, upper), fit_head(job, lower, upper)]
        else:
            results = [*pretrain(job, layers[:-1]), *fit_minibatch(job, layers)]
    assert "_fused_adamw_" in operations.names
    assert {tensor.device for layer in results for tensor in layer} == {META}


@needs_gpu
@pytest.mark.parametrize("name", ["tuned", "dbn"])
def test_a_step_never_waits_for_the_gpu(name):
    gpu = choose_runtime("cuda")
    job = small_job(name, gpu, blobs(100).working_copy(gpu.device))
    rows, targets = next(job.batches("training", 1, 32))
    net = Backprop(random_layers(job), job.settings.block.hidden, 32, gpu)
    before = net.result()[0].weight
    torch.cuda.set_sync_debug_mode("error")
    try:
        net.gradient(rows, targets)
        net.parameters.step(0.01)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not torch.equal(net.result()[0].weight, before)


def test_sums_stay_on_the_device():
    with FakeTensorMode():  # Unlike meta tensors, fake ones check the devices of every operation.
        sums = NormalEquations(8, 3, META)
        sums.add(torch.empty(5, 8, device=META), torch.empty(5, dtype=torch.long, device=META))
        with pytest.raises(RuntimeError, match="device"):
            sums.add(torch.empty(5, 8), torch.empty(5, dtype=torch.long))


@needs_gpu
@pytest.mark.parametrize("name", PRESETS)
def test_cpu_and_cuda_agree_and_run_each_others_models(name):
    gpu, data = choose_runtime("cuda", "float32"), TrainingData(blobs(2000), blobs(300, seed=1), 3)
    on_cpu, on_gpu = (
        grow(data, tiny(name), runtime=runtime).stack(tiny(name)) for runtime in (CPU, gpu)
    )
    assert {t.device.type for block in on_gpu.blocks for layer in block.layers for t in layer} == {
        "cpu"
    }
    expected = log_posteriors(on_cpu, data.dev).exp()
    torch.testing.assert_close(
        log_posteriors(on_cpu, data.dev, gpu).exp(), expected, atol=1e-3, rtol=0
    )
    torch.testing.assert_close(log_posteriors(on_gpu, data.dev).exp(), expected, atol=0.05, rtol=0)


@needs_gpu
def test_the_closed_form_agrees_on_cuda():
    frames, gpu = blobs(500), choose_runtime("cuda").device
    jobs = [plain_job(own, tiny("paper")) for own in (frames, frames.working_copy(gpu))]
    lower = random_layers(jobs[0])[0]
    torch.testing.assert_close(
        *(solve_upper(job, lower.to(job.runtime)) for job in jobs), check_device=False
    )


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("dsn_speech.core.runtime._try_kernels", lambda gpu: None)


def test_auto_passes_over_a_gpu_that_torch_has_no_kernels_for(two_gpus, monkeypatch):
    def fail(gpu):
        raise RuntimeError("CUDA error: no kernel image is available\nand more")

    assert choose_runtime("auto", "float32").device.type == "cuda"
    monkeypatch.setattr("dsn_speech.core.runtime._try_kernels", fail)
    assert choose_runtime("auto").device.type == "cpu"
    with pytest.raises(DsnError, match=r"cannot run on its GPU \(CUDA error: no kernel image"):
        choose_runtime("cuda")


def test_local_rank_must_name_a_gpu(two_gpus, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert choose_runtime("auto", "float32").device == torch.device("cuda", 1)
    for rank in ("2", "-1", "first"):
        monkeypatch.setenv("LOCAL_RANK", rank)
        with pytest.raises(DsnError, match="numbered 0 to 1"):
            choose_runtime("auto")
        assert choose_runtime("cpu").device.type == "cpu"


def test_frames_stay_off_a_gpu_that_their_estimates_would_fill(monkeypatch):
    monkeypatch.setattr("dsn_speech.training.frames.free_device_memory", lambda device: 1_000_000)
    data = TrainingData(blobs(1000), None, n_labels=100, states=3)
    for settings, place in ((preset("dbn"), META), (preset("paper"), CPU.device)):
        estimates = growth._stored_estimates(data, settings.stacking, ())
        assert data.train.working_copy(META, estimates).device == place
