"""What we write is never read as truth, never hides it, and never replaces an edit."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import phone_corpus, read, sentence, shifted, write_audio, write_grid, write_labels

from dsn_speech.core.records import Segment
from dsn_speech.formats.textgrid import read_textgrid

SAMPLES, TRUTH = sentence(np.random.default_rng(7))


def labels(root):
    return [(u.id, u.segments) for u in read(root).utterances]


def spoken(tier):
    return [s for s in tier.segments if s.label]


@pytest.mark.parametrize(("kind", "name"), [("csv", "predictions.csv"), ("table", "x.tsv")])
def test_predictions_never_become_a_manifest(cli, clips, tmp_path, monkeypatch, kind, name):
    corpus = shutil.copytree(clips.corpus, tmp_path / "corpus")
    before = labels(corpus)
    monkeypatch.chdir(corpus)
    Path(name).write_text(cli("classify", ".", "--model", clips.folder, "--format", kind).out)
    for own in ("textgrid", "audacity", "csv"):
        cli("classify", ".", "--model", clips.folder, "--format", own, "--out", ".")
    assert labels(corpus) == before
    assert "own output" in cli("check", ".").out
    if kind == "csv":
        assert "own predictions" in cli("check", name, status=1).err


@pytest.mark.parametrize(
    ("kind", "suffix", "own"),
    [
        ("audacity", ".txt", ".eaf"),
        ("table", ".txt", ".eaf"),
        ("audacity", ".lab", ".txt"),
        ("textgrid", ".TextGrid", ".lab"),
        ("textgrid", ".TextGrid", ".txt"),
    ],
)
def test_a_prediction_beside_a_recording_is_not_its_labels(
    cli, phones, tmp_path, kind, suffix, own
):
    corpus = phone_corpus(tmp_path / "corpus", own, speakers=1, each=2)
    (corpus / f"spk0/u1{own}").unlink()
    before = labels(corpus)
    for wav in corpus.rglob("*.wav"):
        said = cli("classify", wav, "--model", phones.folder, "--format", kind).out
        wav.with_suffix(suffix).write_text(said.replace("sil", "edited", 1), encoding="utf-16")
    assert labels(corpus) == before
    assert len(before) == 1


def test_a_predicted_ctm_is_not_a_kaldi_directorys_labels(cli, phones, tmp_path):
    wav = write_audio(tmp_path / "data/r.wav", SAMPLES)
    (tmp_path / "data/wav.scp").write_text("r r.wav")
    (tmp_path / "data/ctm").write_text("r 1 0.00 1.00 mine")
    cli("classify", wav, "--model", phones.folder, "--format", "ctm", "--out", "data/phones.ctm")
    assert read(wav.parent).label_counts() == {"mine": 1}


def test_exported_labels_neither_outrank_nor_replace_the_users(cli, tmp_path):
    wav = write_audio(tmp_path / "rec/a.wav", SAMPLES, 8000)
    write_labels(wav.with_suffix(".txt"), TRUTH)
    before = labels(wav.parent)
    for _ in range(2):
        cli("features", wav, "--out", "rec", "--overwrite")
    assert labels(wav.parent) == before
    wav.with_suffix(".phn").write_text("0 8000 mine\n")
    assert "never replaced" in cli("features", wav, "--out", "rec", "--overwrite", status=1).err
    assert wav.with_suffix(".phn").read_text() == "0 8000 mine\n"


@pytest.mark.parametrize("kind", ["table", "json", "csv", "textgrid", "ctm", "audacity"])
def test_overwrite_never_replaces_what_a_text_editor_changed(cli, phones, tmp_path, kind):
    wav = write_audio(tmp_path / "x.wav", SAMPLES)
    words = ["classify", wav, "--model", phones.folder, "--format", kind, "--out", "out"]
    cli(*words)
    assert "pass --overwrite" in cli(*words, status=1).err
    cli(*words, "--overwrite")
    (path,) = (tmp_path / "out").glob("x.*")
    path.write_bytes(edited := path.read_bytes().replace(b"sil", b"pau", 1))
    assert "never replaced" in cli(*words, "--overwrite", status=1).err
    assert path.read_bytes() == edited


@pytest.mark.parametrize("suffix", [".phn", ".lab", ".txt", ".eaf"])
def test_fill_keeps_labels_of_every_format(cli, phones, tmp_path, suffix):
    write_labels(write_audio(tmp_path / "mine/x.wav", SAMPLES).with_suffix(suffix), TRUTH[:4])
    cli(
        "classify",
        "mine",
        "--model",
        phones.folder,
        "--fill",
        "--format",
        "textgrid",
        "--out",
        "filled",
    )
    own, predicted, *_ = map(spoken, read_textgrid(tmp_path / "filled/x.TextGrid").tiers)
    assert [s.label for s in own + predicted] == [s.label for s in TRUTH]
    assert predicted[0].start == pytest.approx(TRUTH[3].end, abs=1e-3)

    # The copy of the labels does not hide later work on the original.
    shutil.copy(tmp_path / "filled/x.TextGrid", tmp_path / "mine")
    write_labels(tmp_path / f"mine/x{suffix}", TRUTH)
    assert read(tmp_path / "mine").label_counts().total() == len(TRUTH)


def test_fill_predicts_in_a_shifted_grids_own_times_and_around_every_speaker(cli, phones, tmp_path):
    wav, late = write_audio(tmp_path / "mine/x.wav", SAMPLES), shifted(TRUTH, 60)
    tiers = {"A - phones": late[:4], "B - phones": late[2:7]}
    write_grid(wav.with_suffix(".TextGrid"), tiers, late[-1].end, 60)
    cli("classify", "mine", "--model", phones.folder, "--fill", "--out", "filled")
    predicted = spoken(read_textgrid(tmp_path / "filled/x.TextGrid").tiers[2])
    assert [s.end for s in predicted] == pytest.approx([s.end for s in late[7:]], abs=0.03)


def test_fill_keeps_point_labels_and_counts_what_it_does_not_copy(cli, phones, tmp_path):
    wav = write_audio(tmp_path / "mine/x.wav", SAMPLES)
    wav.with_suffix(".txt").write_text("0\t0.5\ta\n0.1\t0.2\tinside\n1\t1\tclick\n")
    wav.with_suffix(".pdf").write_text("notes")
    err = cli("classify", "mine", "--model", phones.folder, "--fill", "--out", "filled").err
    own, points, *_ = read_textgrid(tmp_path / "filled/x.TextGrid").tiers
    assert (spoken(own), spoken(points)) == ([Segment(0, 0.5, "a")], [Segment(1, 1, "click")])
    assert "1 labels of x.txt are not copied" in err
    assert "passed over (1 .pdf)" in err


def test_fill_predicts_outside_a_grid_that_covers_only_a_part(cli, phones, tmp_path):
    wav, part = write_audio(tmp_path / "mine/x.wav", SAMPLES), TRUTH[7:10]
    write_grid(wav.with_suffix(".TextGrid"), {"phones": part}, part[-1].end, part[0].start)
    cli("classify", "mine", "--model", phones.folder, "--fill", "--out", "filled")
    grid = read_textgrid(tmp_path / "filled/x.TextGrid")
    assert {(tier.start, tier.end) for tier in grid.tiers} == {(0, TRUTH[-1].end)}
    assert spoken(grid.tiers[0]) == part
    assert [s.label for s in spoken(grid.tiers[1])] == [s.label for s in TRUTH[:7] + TRUTH[10:]]


@pytest.mark.parametrize(("name", "text"), [("anna", "all that she said"), ("words", "hello")])
def test_fill_predicts_the_phones_under_a_transcript(cli, phones, tmp_path, name, text):
    wav, said = write_audio(tmp_path / "mine/x.wav", SAMPLES), [Segment(0, TRUTH[-1].end, text)]
    write_grid(wav.with_suffix(".TextGrid"), {name: said}, TRUTH[-1].end)
    err = cli("classify", "mine", "--model", phones.folder, "--fill", "--out", "filled").err
    own, predicted, *_ = map(spoken, read_textgrid(tmp_path / "filled/x.TextGrid").tiers)
    assert (own, [s.label for s in predicted]) == (said, [s.label for s in TRUTH])
    assert "holds a transcript" in err


def test_fill_lists_a_folder_as_often_for_many_files_as_for_few(cli, phones, tmp_path, monkeypatch):
    listings = []
    for name in ("scandir", "listdir"):
        real = getattr(os, name)
        monkeypatch.setattr(
            os, name, lambda path, real=real: listings.append(str(path)) or real(path)
        )
    for name, count in (("few", 2), ("many", 20)):
        phone_corpus(tmp_path / name, ".TextGrid", speakers=1, each=count)
        for _ in range(2):
            cli(
                "classify",
                name,
                "--model",
                phones.folder,
                "--fill",
                "--out",
                f"{name}2",
                "--overwrite",
            )
    few, many = (sum(path.startswith(name) for path in listings) for name in ("few", "many"))
    assert few == many > 0


def test_a_folders_other_files_are_counted(cli, phones):
    done = cli("classify", phones.corpus / "test", "--model", phones.folder, "--format", "json")
    assert len([json.loads(line) for line in done.out.splitlines()]) == 4
    assert "4 other files are not recordings, and were passed over (4 .phn)" in done.err
