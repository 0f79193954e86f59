import sys
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DSN_SPEECH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_downloads(tmp_path_factory):
    """Here and in child processes, the hub is out of reach and has nothing cached."""
    with pytest.MonkeyPatch.context() as patch:
        settings = {"HF_HUB_OFFLINE": True, "HF_HUB_CACHE": str(tmp_path_factory.mktemp("hub"))}
        for name, value in settings.items():
            patch.setenv(name, str(value))
            if hub := sys.modules.get("huggingface_hub.constants"):
                patch.setattr(hub, name, value)
        yield


@pytest.fixture(scope="session")
def whisper(tmp_path_factory):
    """The folder of a tiny Whisper with random weights."""
    from encoders import tiny_whisper

    folder = tmp_path_factory.mktemp("whisper")
    tiny_whisper(folder)
    return folder


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command in this process. Any exception but its exit fails the test."""
    from dsn_speech.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["dsn-speech", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = capsys.readouterr()
        assert (exit.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err)

    return call


def _trained(folder, corpus, changes):
    from support import SMALL_VALUES

    from dsn_speech import train

    overrides = SMALL_VALUES | changes
    result = train(
        corpus, folder / "run", base="none", overrides=overrides, device="cpu", progress=False
    )
    return SimpleNamespace(
        corpus=corpus, folder=result.folder, result=result, results=result.as_dict()
    )


@pytest.fixture(scope="session")
def phones(tmp_path_factory):
    """A trained phone model, with its corpus."""
    from support import phone_corpus

    folder = tmp_path_factory.mktemp("phones")
    corpus = phone_corpus(folder / "corpus", splits=["train"] * 3 + ["dev", "test"])
    return _trained(folder, corpus, {"augment.copies": 1, "augment.padding": 0.5})


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """A model of words that was trained frame by frame, with its corpus."""
    from support import clip_corpus

    folder = tmp_path_factory.mktemp("clips")
    changes = {"augment.copies": 2, "model.epochs": 8, "corpus.refit": False}
    changes["corpus.classes"] = "words"
    return _trained(folder, clip_corpus(folder / "corpus"), changes)


@pytest.fixture(scope="session")
def keywords(tmp_path_factory):
    """Detectors for three real wake phrases, from twenty clips each, with other takes of them."""
    import shutil

    from support import shared

    from dsn_speech import train

    folder = tmp_path_factory.mktemp("keywords")
    unheard = {}
    for phrase in ("alexa", "computer", "smart-mirror"):
        takes = sorted((shared("wake-words") / phrase).glob("*.opus"))
        (folder / "corpus" / phrase).mkdir(parents=True)
        for take in takes[:20]:
            shutil.copy(take, folder / "corpus" / phrase)
        unheard[phrase] = takes[20:30]
    result = train(folder / "corpus", folder / "run", encoder="none", device="cpu", progress=False)
    return SimpleNamespace(
        corpus=folder / "corpus", folder=result.folder, result=result, unheard=unheard
    )
