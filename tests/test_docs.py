"""The manual's examples run, and its reference is complete."""

import re
import shlex
import shutil
from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from support import ROOT, SMALL, clip_corpus, phone_corpus, sets, word_clip, write_audio

from dsn_speech.workflows.recipes import Recipe, bundled_recipes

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
    monkeypatch.chdir(tmp_path)


def test_the_readmes_commands_run(cli, users_folder):
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines()]
    commands = [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if line.startswith("dsn-speech") and "/path/to" not in line
    ]
    assert len(commands) > 8
    for words in commands:
        smaller = sets(*SMALL, "augment.copies=0") if words[0] in ("run", "train") else []
        done = cli(*words, *smaller)
        assert done.out or "wrote" in done.err


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, users_folder, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert "sil" in capsys.readouterr().out


def test_every_recipe_and_key_is_documented():
    text, default = (ROOT / "docs/recipes.md").read_text(encoding="utf-8"), Recipe()
    tables = [getattr(default, item.name) for item in fields(default)]
    keys = [item.name for table in filter(is_dataclass, tables) for item in fields(table)]
    assert [name for name in [*keys, *bundled_recipes()] if f"`{name}`" not in text] == []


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
