"""Downloading, from a hub of our own on loopback."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from support import SMALL, sets

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.frontends.encoder.hub import DEFAULT_ENCODER, encoder_folder, full_name


@pytest.fixture
def hub(whisper, tmp_path, monkeypatch):
    """It has the tiny encoder under the default's name, and keeps every request."""
    files = {
        f"/{DEFAULT_ENCODER}/resolve/main/{name}": (whisper / name).read_bytes()
        for name in ("config.json", "model.safetensors")
    }
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self)
            data = files.get(self.path, b"")
            self.send_response(200 if data else 404)
            if not data:
                is_known = self.path.startswith(f"/{DEFAULT_ENCODER}/")
                self.send_header("X-Error-Code", "EntryNotFound" if is_known else "RepoNotFound")
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_TOKEN", "hf_of_the_user")

        def close():
            server.shutdown()
            server.server_close()

        yield SimpleNamespace(files=files, requests=requests, close=close, cache=tmp_path / "hub")
        close()


class Reports(Progress):
    def __init__(self, hub):
        self.lines, self.steps, self._hub = [], 0, hub

    def say(self, text):
        self.lines.append((text, [request.command for request in self._hub.requests]))

    def begin(self, what, steps):
        self.steps = 0

    def step(self):
        self.steps += 1


def test_it_says_what_and_how_large_then_downloads_once(hub, whisper):
    reports = Reports(hub)
    folder = encoder_folder(DEFAULT_ENCODER, reports)
    weights = (whisper / "model.safetensors").read_bytes()
    assert (folder / "model.safetensors").read_bytes() == weights
    ((line, requests_before),) = reports.lines
    assert f"{DEFAULT_ENCODER} ({len(weights) / 1e6:.0f} MB) from Hugging Face" in line
    assert requests_before == ["HEAD"]
    assert reports.steps == 100
    hub.requests.clear()
    assert encoder_folder(DEFAULT_ENCODER, reports) == folder
    assert (hub.requests, len(reports.lines)) == ([], 1)


def test_nothing_else_is_sent(hub):
    encoder_folder(DEFAULT_ENCODER, QUIET)
    assert {request.path for request in hub.requests} == hub.files.keys()
    for request in hub.requests:
        assert "hf_of_the_user" not in str(request.headers)
        assert "torch" not in request.headers["User-Agent"]


def test_other_weights_than_safetensors_are_never_fetched(hub):
    hub.files[f"/{DEFAULT_ENCODER}/resolve/main/pytorch_model.bin"] = b"a pickle"
    del hub.files[f"/{DEFAULT_ENCODER}/resolve/main/model.safetensors"]
    with pytest.raises(DsnError, match="No other format is loaded"):
        encoder_folder(DEFAULT_ENCODER, QUIET)
    assert [request.command for request in hub.requests] == ["HEAD"]


def test_the_weights_of_another_kind_of_model_are_not_fetched(hub):
    hub.files[f"/{DEFAULT_ENCODER}/resolve/main/config.json"] = b'{"model_type": "bert"}'
    with pytest.raises(DsnError, match="its model_type is bert"):
        encoder_folder(DEFAULT_ENCODER, QUIET)
    assert not list(hub.cache.rglob("*.safetensors"))


def test_train_downloads_by_default_and_its_model_needs_nothing_more(cli, hub, phones):
    done = cli("train", phones.corpus, "--out", "m", *sets(*SMALL))
    assert "downloading the encoder" in done.err
    assert f"encoder {DEFAULT_ENCODER} layer" in done.out
    words = ["classify", phones.corpus / "test", "--model", "m"]
    before = cli(*words).out
    hub.requests.clear()
    shutil.rmtree(hub.cache)
    assert cli(*words).out == before
    assert hub.requests == []


def test_with_no_network_train_goes_on_with_mfccs_and_records_that(cli, hub, phones, tmp_path):
    hub.close()
    done = cli("train", phones.corpus, "--out", "m", *sets(*SMALL, "augment.copies=0"))
    for text in (done.err, (tmp_path / "m/results.json").read_text(encoding="utf-8")):
        assert "It uses MFCCs" in text
        assert "could not be downloaded" in text
    cli(
        "train", phones.corpus, "--out", "n", "--encoder", "none", *sets(*SMALL, "augment.copies=0")
    )
    assert (tmp_path / "m/recipe.toml").read_bytes() == (tmp_path / "n/recipe.toml").read_bytes()


def test_a_named_encoder_that_cannot_be_had_is_an_error(cli, hub, phones, tmp_path):
    done = cli("train", phones.corpus, "--encoder", "openai/wisper", status=1)
    assert "openai/wisper is not a public model on Hugging Face" in done.err
    hub.close()
    done = cli("train", phones.corpus, "--encoder", DEFAULT_ENCODER, status=1)
    assert "could not be downloaded" in done.err
    assert not (tmp_path / "runs").exists()


def test_mfccs_need_no_network(cli, hub, phones):
    small = sets(*SMALL, "augment.copies=0")
    cli("train", phones.corpus, "--encoder", "none", *small)
    cli("run", "demo", "--data", phones.corpus, *small)
    cli("classify", phones.corpus / "test")
    assert hub.requests == []


def test_whispers_owner_may_be_left_out():
    assert full_name("Whisper-Small") == full_name("openai/whisper-small") == "openai/whisper-small"
