"""Needs only torch and numpy. Without a GPU, fake CUDA-like tensors still catch device mix-ups."""

from dataclasses import replace

import pytest
import torch
from numerical import blobs, log_posteriors, plain_job
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dsn_speech.core.errors import DsnError
from dsn_speech.core.presets import PRESETS, preset
from dsn_speech.core.runtime import CPU, Runtime, choose_runtime
from dsn_speech.networks.block import Block
from dsn_speech.training import growth
from dsn_speech.training.backprop import Backprop
from dsn_speech.training.growth import TrainingData, grow
from dsn_speech.training.minibatch import block_parameters, fit_head, fit_minibatch
from dsn_speech.training.normal_equations import NormalEquations
from dsn_speech.training.rbm import pretrain
from dsn_speech.training.ridge import lower_gradient, solve_upper
from dsn_speech.training.starts import random_layers, random_summary_blocks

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


def first_blocks(job):
    if job.settings.in_one_pass:
        return random_summary_blocks(job, states=1)
    return [Block(job.views, job.settings.block.hidden, tuple(random_layers(job)))]


@pytest.mark.parametrize("name", PRESETS)
def test_steps_stay_on_the_device_and_never_read_from_it(name, monkeypatch):
    """Reading a meta tensor, which on a GPU would wait for it, raises."""
    monkeypatch.setattr("dsn_speech.training.minibatch._HEAD_STEPS", 2)
    job = small_job(name, Runtime(META), blobs(100))
    layers = random_layers(job)
    with OneDevice() as operations:
        results = fit_minibatch(job, first_blocks(job))[-1].weights
        if job.settings.block.readout == "ridge":
            lower, upper = (layer.to(job.runtime) for layer in layers)
            results += [lower_gradient(job, lower, upper), fit_head(job, lower, upper)]
        elif not job.settings.in_one_pass:
            results += pretrain(job, layers[:-1])
    assert {"_fused_adamw_", "_linalg_eigh"} & operations.names
    assert {tensor.device for layer in results for tensor in layer} == {META}


@needs_gpu
@pytest.mark.parametrize("name", ["tuned", "dbn"])
def test_a_step_never_waits_for_the_gpu(name):
    """But for the few in which Shampoo finds its roots, as the first does."""
    gpu = choose_runtime("cuda")
    job = small_job(name, gpu, blobs(100).working_copy(gpu.device))
    batches = job.stretches if job.settings.in_one_pass else job.batches
    batch = next(batches("training", 1, 32))
    blocks = first_blocks(job)
    parameters = block_parameters(job, blocks)
    net = Backprop(blocks, parameters, len(batch.x))
    net.gradient(batch)
    parameters.step(0.01)
    before = parameters.result()[0]
    torch.cuda.set_sync_debug_mode("error")
    try:
        net.gradient(batch)
        parameters.step(0.01)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not torch.equal(parameters.result()[0], before)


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
    assert {t.device.type for block in on_gpu.blocks for layer in block.weights for t in layer} == {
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
        estimates = growth._stored_estimates(data, settings, ())
        assert data.train.working_copy(META, estimates).device == place
