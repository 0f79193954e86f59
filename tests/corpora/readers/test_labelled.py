import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import soxr
from support import RATE, phone_corpus, prepared, read, sentence, speak, write_audio, write_labels

from dsn_speech import check, extract_features
from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment


def one(root, segments, samples=None, suffix=".TextGrid"):
    write_audio(
        root / "a.wav",
        speak(["a"] * 30, np.random.default_rng(0))[0][: 2 * RATE] if samples is None else samples,
    )
    write_labels(root / f"a{suffix}", segments)
    return root


def as_kaldi(corpus, folder, by_recording=False):
    """Unsorted tables, with segments that end at -1."""
    utterances = read(corpus).utterances[::-1]
    names = [u.id.replace("/", "-") for u in utterances]
    tables = {
        "wav.scp": [f"r{n} {u.source.path}" for n, u in zip(names, utterances, strict=True)],
        "segments": [f"{n} r{n} 0 -1" for n in names],
        "utt2spk": [f"{n} {n.split('-')[0]}" for n in names],
        "ctm": [
            f"{'r' * by_recording}{n} 1 {s.start} {s.duration} {s.label}"
            for n, u in zip(names, utterances, strict=True)
            for s in u.segments[::-1]
        ],
    }
    folder.mkdir()
    for name, lines in tables.items():
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
    return folder


def test_every_format_gives_the_same_x_and_t(tmp_path):
    folders = [
        phone_corpus(tmp_path / s[1:], s, speakers=2, each=2)
        for s in (".phn", ".TextGrid", ".lab", ".txt")
    ]
    folders += [as_kaldi(folders[0], tmp_path / f"kaldi{n}", by_recording=n) for n in (0, 1)]
    first, *others = map(extract_features, folders)
    assert set(first.T) == set(range(18))
    for other in others:
        np.testing.assert_array_equal(other.X, first.X)
        np.testing.assert_array_equal(other.T, first.T)
        assert other.speakers.tolist() == ["spk0", "spk0", "spk1", "spk1"]


def test_check_lists_every_problem_with_its_file_and_line(tmp_path):
    phone_corpus(tmp_path, speakers=1, each=6)
    texts = [
        "0 900 a\n800 1600 b\n",
        "0 800 a\n1600 900 b\n",
        "0 800 a\n\n800 9999999 b\n",
        "0 800 a\nnonsense\n",
    ]
    for number, text in enumerate(texts):
        (tmp_path / f"spk0/u{number}.phn").write_text(text)
    write_audio(tmp_path / "spk0/u4.wav", np.full(RATE, np.nan), subtype="FLOAT")
    (tmp_path / "spk0/u4.phn").write_text("0 16000 a\n")
    found = [(p.file[-6:], p.line, p.message) for p in check(tmp_path).problems]
    expected = [
        ("u0.phn", 2, "overlap"),
        ("u1.phn", 2, "start < end"),
        ("u2.phn", 3, "audio lasts"),
        ("u3.phn", 2, "expected"),
        ("u4.wav", None, "NaN"),
    ]
    assert [row[:2] for row in found] == [row[:2] for row in expected]
    assert all(cause in message for (*_, message), (*_, cause) in zip(found, expected, strict=True))


def test_a_label_just_past_the_audio_is_trimmed_and_counted(tmp_path):
    corpus = read(one(tmp_path, [Segment(0, 1, "a"), Segment(1, 2.005, "b")]))
    assert corpus.utterances[0].segments[-1] == Segment(1, 2, "b")
    assert corpus.findings.remarks()[0].startswith("1 labels were trimmed")


def test_a_sliver_of_a_label_at_the_very_end_is_no_overlap(tmp_path):
    corpus = read(one(tmp_path, [Segment(0, 1.9998, "a"), Segment(1.9998, 2, "b")]))
    assert (corpus.utterances[0].segments, corpus.findings.problems) == ((Segment(0, 2, "a"),), ())


@pytest.mark.parametrize("rate", [8000, 22050, 44100])
def test_phn_beside_resampled_audio_names_the_mismatch(tmp_path, rate):
    samples, segments = sentence(np.random.default_rng(0))
    write_audio(
        one(tmp_path, segments, suffix=".phn") / "a.wav", soxr.resample(samples, RATE, rate), rate
    )
    assert f"at 16000 Hz, but the audio is at {rate} Hz" in str(read(tmp_path).findings.problems[0])


@pytest.mark.parametrize(
    ("empty", "expected"),
    [("auto", "sil a i sil S ʊ"), ("ignore", "a i S ʊ"), ("silence", "sil a i sil S sil ʊ sil")],
)
def test_only_short_quiet_gaps_are_pauses_by_default(tmp_path, empty, expected):
    samples, segments = speak(
        ["sil", "a", "i", "sil", "S", "a", "i", "ʊ", *["sil"] * 14], np.random.default_rng(0)
    )
    transcribed = [s if n in (1, 2, 4, 7) else replace(s, label="") for n, s in enumerate(segments)]
    (utterance,) = read(one(tmp_path, transcribed, samples), empty=empty).utterances
    assert [s.label for s in utterance.segments] == expected.split()


def test_a_map_merges_and_ignores(tmp_path):
    one(tmp_path / "c", [Segment(0, 0.5, "a"), Segment(0.5, 1, "A"), Segment(1, 2, "x")])
    (tmp_path / "map").write_text("A a\nx\n")
    assert read(tmp_path / "c", map=str(tmp_path / "map")).utterances[0].segments == (
        Segment(0, 0.5, "a"),
        Segment(0.5, 1, "a"),
    )


def test_look_alikes_are_listed_and_never_merged(tmp_path):
    labels = ["S", "s", "g", "ɡ", "a:", "aː", "b"]
    about = check(
        one(tmp_path, [Segment(n / 4, (n + 1) / 4, label) for n, label in enumerate(labels)])
    )
    assert about.labels == dict.fromkeys(labels, 1)
    assert sorted(about.look_alike_labels) == [["S", "s"], ["a:", "aː"], ["g", "ɡ"]]


def test_an_automatic_split_shares_no_speaker_and_no_file(tmp_path):
    phone_corpus(tmp_path, speakers=6, each=3)
    for speaker in range(1, 6):
        for suffix in (".wav", ".phn"):
            shutil.copy(tmp_path / f"spk0/u0{suffix}", tmp_path / f"spk{speaker}/copy{suffix}")
    corpus = prepared(tmp_path)
    speakers = [{u.speaker for u in corpus.split(name)} for name in ("train", "dev", "test")]
    assert list(map(len, speakers)) == [4, 1, 1]
    assert not any(a & b for a, b in combinations(speakers, 2))
    assert len(corpus.utterances) == len({u.id for u in corpus.utterances}) == 18
    assert corpus.speaker_rule("test") == "unseen speakers"


@pytest.mark.parametrize("name", ["spk0", "another name"])
def test_copies_in_a_given_test_set_are_not_trained_on_nor_unseen_speakers(tmp_path, name):
    phone_corpus(tmp_path, splits=["TRAIN"] * 3 + ["Dev", "Test"])
    others = shutil.ignore_patterns("u3.*")
    shutil.copytree(tmp_path / "TRAIN/spk0", tmp_path / "Test" / name, ignore=others)
    corpus = prepared(tmp_path)
    assert [u.id for u in corpus.split("train") if u.speaker == "spk0"] == ["TRAIN/spk0/u3"]
    assert len(corpus.split("test")) == 7
    assert corpus.speaker_rule("test") == "same speaker"
    remarks = " ".join(corpus.findings.remarks())
    assert "both train and test: spk0" in remarks
    assert "3 recordings are identical to one in another split" in remarks


def test_a_split_that_is_only_a_copy_of_test_is_chosen_afresh_or_refused(tmp_path):
    phone_corpus(tmp_path, splits=["train"] * 4 + ["test"])
    shutil.copytree(tmp_path / "test", tmp_path / "dev")
    assert all(u.id.startswith("train/") for u in prepared(tmp_path).split("dev"))
    shutil.copytree(tmp_path / "train", tmp_path / "test", dirs_exist_ok=True)
    with pytest.raises(DsnError, match="nothing in train but copies"):
        prepared(tmp_path)


def test_one_long_recording_splits_into_stretches_further_apart_than_the_context(tmp_path):
    samples, segments = sentence(np.random.default_rng(0), words=150)
    corpus = prepared(one(tmp_path, segments, samples))
    assert corpus.speaker_rule("test").startswith("same speaker")
    assert all(corpus.split(name) for name in ("train", "dev", "test"))
    assert sum(u.labelled_seconds for u in corpus.utterances) > 0.8 * segments[-1].end
    for a, b in combinations(sorted(corpus.utterances, key=lambda u: u.start), 2):
        assert b.segments[0].start - a.segments[-1].end >= (0 if a.split == b.split else 1)


@pytest.mark.parametrize("seed", range(8))
def test_a_short_recording_leaves_dev_and_test_seconds_each(tmp_path, seed):
    samples, segments = sentence(np.random.default_rng(seed), words=50)
    corpus = prepared(one(tmp_path, segments, samples))
    for name in ("dev", "test"):
        assert sum(u.labelled_seconds for u in corpus.split(name)) > 1
    kept = [s for u in (*corpus.utterances, *corpus.between_splits) for s in u.segments]
    assert len(set(kept)) == len(kept) == len(segments)


def test_minutes_decide_whether_there_is_enough(tmp_path):
    with pytest.raises(DsnError, match="s of labelled speech"):
        prepared(phone_corpus(tmp_path, speakers=6, each=1))


def test_what_is_skipped_is_counted(tmp_path):
    phone_corpus(tmp_path, speakers=1, each=3)
    (tmp_path / "spk0/u0.phn").unlink()
    (tmp_path / "spk0/u1.wav").unlink()
    assert [remark.split(" (")[0] for remark in read(tmp_path).findings.remarks()] == [
        "1 recordings without a label file were skipped",
        "1 label files without a recording were skipped",
    ]


def test_our_predicted_tiers_are_truth_only_by_name(tmp_path):
    grid = one(tmp_path, [Segment(0, 2, "a")]) / "a.TextGrid"
    grid.write_text(grid.read_text().replace('"phones"', '"predicted"'))
    with pytest.raises(DsnError, match="Predicted tiers count only with `tier`"):
        read(tmp_path)
    assert read(tmp_path, tier="predicted").label_counts() == {"a": 1}
