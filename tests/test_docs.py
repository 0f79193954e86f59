"""The manual's examples run, and its reference is complete."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import (
    ROOT,
    SMALL,
    clip_corpus,
    phone_corpus,
    phone_string_corpus,
    sets,
    word_clip,
    write_audio,
)

import dsn_speech
from dsn_speech.core.settings import Recipe
from dsn_speech.tasks.phones.aligning import aligner
from dsn_speech.workflows.bundled import bundled_recipes

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL
    )


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    phone_corpus(tmp_path / "my-recordings", ".TextGrid")
    clip_corpus(tmp_path / "my-clips")
    write_audio(tmp_path / "hello.wav", word_clip("up", np.random.default_rng(0)))
    shutil.copy(tmp_path / "my-recordings/spk0/u0.wav", tmp_path / "meeting.wav")
    phone_string_corpus(tmp_path / "my-phone-strings")
    (tmp_path / "my-english").mkdir()
    Path(shutil.copy(tmp_path / "hello.wav", tmp_path / "my-english")).with_suffix(
        ".txt"
    ).write_text("Hi")
    # The recordings are chords, which no English words would fit.
    monkeypatch.setattr(aligner, "threshold_for", lambda *_: 0)
    monkeypatch.chdir(tmp_path)


def what_it_shows(words):
    """A pattern for what a command must print."""
    if words[0] == "benchmark":
        return r"(?m)^DSN \(tuned\) .* \d+\.\d "
    if words[0] in ("run", "train", "evaluate"):
        return r"(Phone error rate|Clip error) +\d+\.\d\d"
    if words[0] == "check":
        return r"problems: 0\nlayout: "
    if words[0] == "recipes":
        return r"(?m)^description = " if words[1:] else r"(?m)^demo +\w"
    return r"probability\n.*\d\.\d\d\n|probability +word\n.*\d\.\d\d"


def test_the_readmes_commands_run(cli, users_folder):
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines()]
    commands = [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if line.startswith("dsn-speech") and not re.search("/path/to|the microphone", line)
    ]
    assert len(commands) > 8
    for words in commands:
        smaller = (
            sets(*SMALL, "augment.copies=0") if words[0] in ("run", "train", "benchmark") else []
        )
        done = cli(*words, *smaller)
        written = re.findall(r"(?m)(?:^wrote|^wrote .* and) (\S+)", done.out + done.err)
        if "--out" in words:
            out = Path(words[words.index("--out") + 1])
            assert written, words
            assert all(
                Path(name).is_relative_to(out) and Path(name).stat().st_size for name in written
            )
        if words[0] not in ("classify", "align", "export") or "--out" not in words:
            assert re.search(what_it_shows(words), done.out), words


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, users_folder, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert "sil" in capsys.readouterr().out


def test_every_recipe_and_key_is_documented():
    text = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    tables = [table for table in Recipe().as_tables().values() if isinstance(table, dict)]
    keys = [key for table in tables for key in table]
    assert [name for name in [*keys, *bundled_recipes()] if f"`{name}`" not in text] == []


def test_every_public_name_is_documented():
    text = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in dsn_speech.__all__ if not re.search(rf"[`.]{name}\b", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
