import numpy as np
import pytest
from support import RATE, clip_corpus, prepared, shared, write_audio

from dsn_speech import check
from dsn_speech.core.errors import DsnError
from dsn_speech.workflows.recipes import load_recipe


def noise(path, seconds=0.1):
    return write_audio(
        path,
        np.random.default_rng(list(str(path)[-40:].encode())).normal(0, 0.1, round(seconds * RATE)),
    )


def test_unusable_classes_are_named(tmp_path):
    for name, count in (("a", 20), ("b", 20), ("c", 1), ("d", 0)):
        (tmp_path / name).mkdir()
        for number in range(count):
            noise(tmp_path / name / f"{number}.wav")
    (tmp_path / "a/notes.txt").write_text("recorded at home")
    corpus = prepared(tmp_path)
    assert [corpus.label_counts(name) for name in ("train", "dev", "test")] == [
        {"a": n, "b": n} for n in (14, 3, 3)
    ]
    assert [note[:15] for note in corpus.findings.notes] == ["Class 'd' has 0", "Class 'c' has 1"]
    assert "speakers unknown" in corpus.speaker_rule("test")


def test_a_pattern_gives_labels_and_speakers(tmp_path):
    corpus = prepared(clip_corpus(tmp_path), pattern="{label}_{speaker}_*")
    assert corpus.label_counts("test") == {"up": 3, "down": 3, "go": 3}
    assert corpus.speaker_rule("test") == "unseen speakers"
    with pytest.raises(DsnError, match="does not match the pattern"):
        prepared(tmp_path, pattern="{label}-{speaker}")
    with pytest.raises(DsnError, match=r"has no \{label\}"):
        prepared(tmp_path / "up", pattern="{lable}_*")


def test_where_the_speaker_is_the_class_every_class_is_trained(tmp_path):
    for speaker in ("0a0a0a0a", "0b0b0b0b", "0c0c0c0c", "0d0d0d0d"):
        for number in range(8):
            noise(tmp_path / speaker / f"{speaker}_nohash_{number}.wav")
    corpus = prepared(tmp_path)
    assert len(corpus.label_counts("train")) == len(corpus.label_counts("test")) == 4
    assert corpus.speaker_rule("test") == "same speaker"


def test_a_manifest_gives_spans_speakers_and_splits(tmp_path):
    noise(tmp_path / "audio/long.wav", 13)
    splits = ["Train"] * 8 + ["validation"] * 2 + ["TEST"] * 2
    rows = [
        f"audio\\long.wav;{'xy'[n % 2]};{split};{n},5;{n + 1};{split}"
        for n, split in enumerate(splits)
    ]
    (tmp_path / "list.csv").write_text(
        "\n".join(["My clips;;", "Path;Label;Speaker;Start;End;Split", *rows])
    )
    for place in (tmp_path, tmp_path / "list.csv"):
        found = [
            (u.source.start, u.end, u.segments[0].label) for u in prepared(place).split("test")
        ]
        assert found == [(10.5, 0.5, "x"), (11.5, 0.5, "y")]
    (tmp_path / "list.csv").write_text("path,label\naudio/long.wav,x\nmissing.wav,y\nb.wav,\n")
    assert sorted(p.line for p in check(tmp_path).problems) == [3, 4]
    (tmp_path / "list.csv").write_text("path,label\naudio/long.wav,x\nmissing.wav,y\n")
    with pytest.raises(DsnError, match=r"list\.csv:3: .*missing\.wav: no such file"):
        prepared(tmp_path)


def test_the_official_speech_commands_layout(tmp_path):
    settings = load_recipe("speech-commands").corpus
    words = [*settings.words, "bed", "bird", "cat"]
    for word in words:
        for speaker in range(8):
            noise(tmp_path / word / f"{speaker:08x}_nohash_0.wav")
    noise(tmp_path / "_background_noise_/pink.wav", 30)
    for name, speakers in (("validation", (0, 1)), ("testing", (2, 3))):
        (tmp_path / f"{name}_list.txt").write_text(
            "".join(f"{w}/{s:08x}_nohash_0.wav\r\n" for w in words for s in speakers)
        )
    corpus = prepared(tmp_path, settings)
    assert corpus.label_counts() == dict.fromkeys([*settings.words, "_unknown_"], 8) | {
        "_silence_": 30
    }
    assert {u.speaker for u in corpus.split("test")} == {"00000002", "00000003", ""}
    assert all(corpus.label_counts(name)["_silence_"] for name in ("train", "dev", "test"))


def test_the_shared_clip_corpora_have_their_stated_splits():
    commands = prepared(shared("speech-commands"))
    assert [len(commands.split(name)) for name in ("dev", "test")] == [548, 569]
    digits = prepared(shared("fsdd"), load_recipe("fsdd").corpus)
    assert len(digits.split("test")) == 300
    assert {u.id[-2:] for u in digits.split("test")} == {"_0", "_1", "_2", "_3", "_4"}
