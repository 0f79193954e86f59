"""Two real processes, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from numerical import blobs, plain_job
from safetensors.numpy import load_file
from support import SMALL, phone_corpus, phone_string_corpus, sets

from dsn_speech import load
from dsn_speech.core.presets import preset
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.training.minibatch import fit_minibatch
from dsn_speech.training.starts import random_summary_blocks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
ENVIRONMENT = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
WITH_MANY_SNAPSHOTS = """
from dsn_speech.cli import main
from dsn_speech.training import snapshots
snapshots.SECONDS_BETWEEN = 0
main()
"""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    # Fifteen training utterances make uneven shards.
    return phone_corpus(
        tmp_path_factory.mktemp("ranks"), each=5, splits=["train"] * 3 + ["dev", "test"]
    )


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return str(listener.getsockname()[1])


def torchrun(*words):
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    command = [sys.executable, *launch, "-m", "dsn_speech", *map(str, words)]
    done = subprocess.run(
        command, env=os.environ | ENVIRONMENT, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done


def test_the_first_rank_aligns_transcripts_for_both(tmp_path):
    phone_string_corpus(tmp_path / "c")
    options = ["--transcripts", "phones", "--from", "none", *sets(*SMALL, "augment.copies=1")]
    torchrun("train", tmp_path / "c", "--out", tmp_path / "run", *options)
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert (results["processes"], results["phone_error_rate"] < 10) == (2, True)


def test_uneven_shards_give_the_closed_form_of_one_process(corpus, cli, tmp_path):
    changes = sets(
        "model.preset=paper",
        "model.width=24",
        "model.blocks=1",
        "model.iterations=2",
        "model.precision=float64",
        "model.round_units=false",
    )
    cli("run", "demo", "--data", corpus, "--out", "one", "--device", "cpu", *changes)
    torchrun("run", "demo", "--data", corpus, "--out", tmp_path / "two", *changes)
    one, two = (load_file(tmp_path / name / "model.safetensors") for name in ("one", "two"))
    for name in ("network.0.layers.0.weight", "network.0.layers.1.weight", "decoder.log_priors"):
        np.testing.assert_allclose(two[name], one[name], atol=1e-6, rtol=0)


def test_two_ranks_fit_the_keyword_detectors_of_one(keywords, cli, tmp_path):
    corpus = shutil.copytree(keywords.corpus, tmp_path / "corpus")
    (corpus / "_unknown_").mkdir()
    for take in keywords.unheard["alexa"]:  # They are sure to be near misses.
        shutil.copy(take, corpus / "_unknown_")
    words = ["train", corpus, "--encoder", "none", "--device", "cpu", *sets("augment.copies=0")]
    cli(*words, "--out", "one")
    torchrun(*words, "--out", tmp_path / "two")
    one, two = (load(tmp_path / name) for name in ("one", "two"))
    for take in keywords.unheard["computer"][:3]:
        np.testing.assert_allclose(two.posteriors(take), one.posteriors(take), atol=0.02)
    assert two.thresholds == pytest.approx(one.thresholds, abs=0.02)


def test_two_ranks_fit_keyword_detectors_with_a_hidden_layer(keywords, tmp_path):
    changes = sets("model.readout=softmax", "corpus.refit=false")
    torchrun("train", keywords.corpus, "--encoder", "none", *changes, "--out", tmp_path / "two")
    model = load(tmp_path / "two")
    said = [model.classify(p).label == k for k, takes in keywords.unheard.items() for p in takes]
    assert np.mean(said) >= 0.85


def test_when_a_rank_dies_the_other_stops_and_the_same_command_resumes(corpus, cli, tmp_path):
    changes = sets(*SMALL, "model.epochs=8", "augment.copies=0")
    words = ["run", "demo", "--data", str(corpus), "--out", str(tmp_path / "two"), *changes]
    group = (
        os.environ
        | ENVIRONMENT
        | {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    )
    first, second = (
        subprocess.Popen(
            [sys.executable, "-c", WITH_MANY_SNAPSHOTS, *words],
            env=group | {"RANK": rank},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    )
    try:
        while not (tmp_path / "two" / "unfinished.safetensors").exists() and first.poll() is None:
            time.sleep(0.005)
        second.kill()
        _, complaint = first.communicate(timeout=120)
    finally:
        first.kill()
        second.kill()
    assert first.returncode == 1
    assert "lost contact" in complaint
    assert "Traceback" not in complaint

    assert "two at step" in torchrun(*words).stderr
    torchrun("run", "demo", "--data", corpus, "--out", tmp_path / "unbroken", *changes)
    models = [tmp_path / name / "model.safetensors" for name in ("two", "unbroken")]
    assert models[0].read_bytes() == models[1].read_bytes()
    cli("run", "demo", "--data", corpus, "--out", "one", *changes)
    one, two = (
        json.loads((tmp_path / name / "results.json").read_text()) for name in ("one", "two")
    )
    assert two["processes"] == 2
    assert two["frame_phone_error"] == pytest.approx(one["frame_phone_error"], abs=2)


def test_ranks_that_average_their_weights_send_a_twentieth_as_much(monkeypatch):
    sent = []
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda own: sent.append(own.nbytes))
    job = plain_job(blobs(8000), preset("tuned", width=(8,), summary=8, epochs=(1.0,)))
    job = replace(job, runtime=Runtime(CPU.device, ranks=2))
    totals = []
    for settings in (job.settings.changed(sync_every=1), job.settings):
        sent.clear()
        fit_minibatch(replace(job, settings=settings), random_summary_blocks(job, states=1))
        totals.append(sum(sent))
    assert totals[0] >= 20 * totals[1] > 0
