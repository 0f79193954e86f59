"""Nothing leaks from train to test, and nothing vanishes into a split."""

import shutil
from itertools import combinations

import numpy as np
import pytest
import soundfile
from support import (
    RATE,
    clip_corpus,
    phone_corpus,
    prepared,
    read,
    sentence,
    write_audio,
    write_labels,
)

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.core.settings import CorpusSettings


def noise(path, seconds=0.1):
    rng = np.random.default_rng(list(str(path)[-40:].encode()))
    return write_audio(path, rng.normal(0, 0.1, round(seconds * RATE)))


def manifest(folder, spans):
    noise(folder / "long.wav", max(end for _, end in spans))
    rows = [f"long.wav,{'xy'[n % 2]},{start},{end}" for n, (start, end) in enumerate(spans)]
    (folder / "list.csv").write_text("\n".join(["path,label,start,end", *rows]))
    return folder


def test_test_pattern_takes_all_of_a_long_recording(tmp_path):
    samples, segments = sentence(np.random.default_rng(0), words=100)
    wav = write_audio(phone_corpus(tmp_path) / "spk0/interview.wav", samples)
    write_labels(wav.with_suffix(".phn"), segments)
    corpus = prepared(tmp_path, test_pattern="*/interview")
    assert len(corpus.split("test")) > 4
    assert all((u.source.path == wav) == (u.split == "test") for u in corpus.utterances)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test_pattern": "*_test"}, "nothing that matches test_pattern"),
        ({"test_speakers": ("p9",), "pattern": "{label}_{speaker}_*"}, "no speaker 'p9'"),
        ({"test_speakers": ("",)}, "names no speakers"),
        ({"words": ("up", "dwon")}, "no class 'dwon'.*Did you mean 'down'"),
    ],
)
def test_a_choice_that_matches_nothing_is_an_error(tmp_path, settings, message):
    with pytest.raises(DsnError, match=message):
        prepared(clip_corpus(tmp_path), **settings)


@pytest.mark.parametrize(
    ("spans", "fewest"),
    [
        ([(n // 2 * 2 + n % 2 / 2, n // 2 * 2 + 1 + n % 2 / 2) for n in range(80)], 80),
        ([(n / 2, n / 2 + 1) for n in range(120)], 110),
        ([(n // 2 * 3, n // 2 * 3 + 1 + n % 2) for n in range(80)], 80),
    ],
    ids=["pairs", "sliding windows", "the same start"],
)
def test_overlapping_spans_never_fall_on_both_sides(tmp_path, spans, fewest):
    corpus = prepared(manifest(tmp_path, spans))
    assert len(corpus.utterances) >= fewest
    assert len(corpus.split("train")) > len(spans) / 2
    for a, b in combinations(corpus.utterances, 2):
        if a.split != b.split:
            assert a.source.end <= b.source.start or b.source.end <= a.source.start


def test_a_speaker_in_two_letter_cases_is_not_unseen(tmp_path):
    phone_corpus(tmp_path, splits=["train"] * 3 + ["dev", "test"])
    (tmp_path / "test/spk4").rename(tmp_path / "test/SPK0")
    assert prepared(tmp_path).speaker_rule("test") == "same speaker"


def test_a_lossless_copy_is_a_copy(tmp_path):
    wav = phone_corpus(tmp_path) / "spk0/u0.wav"
    write_audio(tmp_path / "spk3/again.flac", soundfile.read(wav, dtype="int16")[0])
    shutil.copy(wav.with_suffix(".phn"), tmp_path / "spk3/again.phn")
    assert "1 copies of another recording were skipped (such as spk3/again)" in (
        prepared(tmp_path).findings.remarks()
    )


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("train car bus", {("", "train", ""), ("", "car", ""), ("", "bus", "")}),
        ("train/anna car/anna", {("", "train", "anna"), ("", "car", "anna")}),
        ("all/train all/test all/go", {("", "train", ""), ("", "test", ""), ("", "go", "")}),
        ("go/Val go/ben up/Val", {("", "go", "Val"), ("", "go", "ben"), ("", "up", "Val")}),
        ("train/train test/car", {("train", "train", ""), ("test", "car", "")}),
        ("train_horn test_tone a", {("", name, "") for name in ("train_horn", "test_tone", "a")}),
        ("train/x test/x a/x b/x", {("", name, "x") for name in ("train", "test", "a", "b")}),
        ("trainset/go Test-1/up", {("train", "go", ""), ("test", "up", "")}),
        ("go/train up/test", {("train", "go", ""), ("test", "up", "")}),
    ],
)
def test_a_class_named_like_a_split_is_a_class(tmp_path, folders, expected):
    for folder in folders.split():
        noise(tmp_path / folder / "a.wav")
    found = {(u.split, u.segments[0].label, u.speaker) for u in read(tmp_path).utterances}
    assert found == expected


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("Val anna", {("", "Val"), ("", "anna")}),
        ("Dev/day1 anna/day1", {("", "Dev"), ("", "anna")}),
        ("Val", {("", "Val")}),
        ("train/Val test/anna", {("train", "Val"), ("test", "anna")}),
        ("train val", {("train", ""), ("dev", "")}),
        ("dev/ben anna", {("dev", "ben"), ("", "anna")}),
        ("Dev_Patel test1 anna", {("", "Dev_Patel"), ("", "test1"), ("", "anna")}),
        ("train/anna test/ben more/ben", {("train", "anna"), ("test", "ben"), ("", "ben")}),
    ],
)
def test_a_speaker_named_like_a_split_is_a_speaker(tmp_path, folders, expected):
    for folder in folders.split():
        write_labels(noise(tmp_path / folder / "a.wav").with_suffix(".phn"), [Segment(0, 0.1, "a")])
    assert {(u.split, u.speaker) for u in read(tmp_path).utterances} == expected


def test_folders_that_may_be_classes_or_splits_are_refused(tmp_path):
    for name in ("train", "test", "car"):
        noise(tmp_path / name / "anna/a.wav")
    with pytest.raises(DsnError, match="may be splits with classes inside, or classes with"):
        read(tmp_path)


@pytest.mark.parametrize("layout", ["folders", "manifests", "kaldi"])
@pytest.mark.parametrize(
    ("name", "split"),
    [
        *[(name, "test") for name in ("Test_set", "test-clean", "test1", "held out", "TestData")],
        ("dev_other", "dev"),
        ("contest", ""),
        ("train_dev", ""),
    ],
)
def test_a_split_beside_train_is_known_by_a_word_of_its_name(tmp_path, layout, name, split):
    for folder in ("train", name):
        wav = noise(tmp_path / folder / "anna/a.wav")
        if layout == "folders":
            write_labels(wav.with_suffix(".phn"), [Segment(0, 0.1, "a")])
        elif layout == "manifests":
            (tmp_path / f"{folder}.csv").write_text(f"path,label\n{folder}/anna/a.wav,a")
        else:
            (tmp_path / folder / "wav.scp").write_text("a anna/a.wav")
            (tmp_path / folder / "ctm").write_text("a 1 0 0.1 a")
    corpus = read(tmp_path)
    assert {u.id.split("/")[0]: u.split for u in corpus.utterances} == {
        "train": "train",
        name: split,
    }
    assert any(note.startswith(repr(name)) for note in corpus.findings.notes)


@pytest.mark.parametrize(
    ("owners", "rule"),
    [(range(3), "unseen speakers"), (range(2, 5), "unseen speakers"), (range(5), "same speaker")],
)
def test_a_label_of_one_speaker_is_always_trained(tmp_path, owners, rule):
    phone_corpus(tmp_path)
    for n in owners:
        path = tmp_path / f"spk{n}/u0.phn"
        path.write_bytes(path.read_bytes().replace(b" a\n", f" own{n}\n".encode(), 1))
    corpus = prepared(tmp_path)
    assert corpus.label_counts("train").keys() >= {f"own{n}" for n in owners}
    assert corpus.speaker_rule("test") == rule


@pytest.mark.parametrize("seed", range(4))
def test_the_gap_between_splits_never_takes_a_labels_only_example(tmp_path, seed):
    samples, segments = sentence(np.random.default_rng(seed), words=150)
    for n in range(3 + seed, len(segments), 97):
        segments[n] = Segment(segments[n].start, segments[n].end, f"rare{n}")
    write_labels(write_audio(tmp_path / "a.wav", samples).with_suffix(".phn"), segments)
    corpus = prepared(tmp_path)
    assert corpus.label_counts("train").keys() == {s.label for s in segments}
    for a, b in combinations(sorted(corpus.utterances, key=lambda u: u.labelled_span), 2):
        assert b.segments[0].start - a.segments[-1].end >= (0 if a.split == b.split else 1)


def test_test_speakers_replace_the_given_test_set_and_leave_dev_alone(tmp_path):
    phone_corpus(tmp_path, splits=["train"] * 3 + ["dev", "test"])
    corpus = prepared(tmp_path, test_speakers=("SPK0", "spk1"))
    assert [corpus.speakers(split) for split in ("train", "dev", "test")] == [
        {"spk2", "spk4"},
        {"spk3"},
        {"spk0", "spk1"},
    ]
    assert len(corpus.utterances) == 20


def test_train_share_keeps_nested_parts_of_train_and_all_of_dev_and_test(tmp_path):
    phone_corpus(tmp_path)
    whole, half, quarter = (prepared(tmp_path, train_share=share) for share in (1, 0.5, 0.25))
    assert [len(corpus.split("train")) for corpus in (whole, half, quarter)] == [12, 6, 3]
    assert set(quarter.split("train")) < set(half.split("train")) < set(whole.split("train"))
    for split in ("dev", "test"):
        assert quarter.split(split) == whole.split(split)
    assert "leaves out 9 of 12" in quarter.findings.notes[-1]


def test_choosing_splits_changes_nothing_in_the_corpus_that_was_read(tmp_path):
    corpus = read(phone_corpus(tmp_path))
    corpus.with_splits(CorpusSettings(train_share=0.5), guard=1.0)
    assert corpus == read(tmp_path)
