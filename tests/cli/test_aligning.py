import csv
import io
import json

import numpy as np
import parselmouth
import pympi
import pytest
from parselmouth.praat import call
from support import (
    RATE,
    praat_tiers,
    read,
    shared,
    speak,
    write_audio,
    write_grid,
    write_labels,
)

import dsn_speech
from dsn_speech.core.records import Segment
from dsn_speech.formats.columns import read_phn

SPELLINGS = {"ash": "a S", "see": "s i", "issue": "i S ʊ", "sauce": "s a s", "oasis": "ʊ a s i s"}


def talk(words, seed=0):
    """Samples, and each word's times. "sil" is a pause."""
    phones = [SPELLINGS.get(word, word).split() for word in words]
    samples, segments = speak(
        [phone for own in phones for phone in own], np.random.default_rng(seed)
    )
    ends = np.cumsum([len(own) for own in phones])
    times = zip(words, [0, *ends], ends, strict=False)
    spans = [Segment(segments[a].start, segments[b - 1].end, word) for word, a, b in times]
    return samples, [s for s in spans if s.label != "sil"]


SAID = ["sil", "see", "ash", "sil", "oasis", "issue", "sil", "sauce", "sil"]
SAMPLES, WORDS = talk(SAID)
TEXT = "See, ash: “oasis” issue—sauce!"


@pytest.fixture
def align(cli, phones, tmp_path):
    """With the model of chords and its dictionary, and a corpus of one recording."""
    entries = [*SPELLINGS.items(), ("see", "S ʊ")][::-1]
    (tmp_path / "d.dict").write_text("".join(f"{w}\t{p}\n" for w, p in entries), encoding="utf-8")
    wav = write_audio(tmp_path / "mine/anna/x.wav", SAMPLES)
    wav.with_suffix(".txt").write_text(TEXT, encoding="utf-8")
    options = ["--model", phones.folder, "--dictionary", "d.dict"]
    return lambda *words, **status: cli("align", *words, *options, **status)


def assert_timed_like(found, truth):
    assert [own[2] for own in found] == [s.label for s in truth]
    np.testing.assert_allclose(
        [own[:2] for own in found], [(s.start, s.end) for s in truth], atol=0.025
    )


def words_in(output):
    return [(w["start"], w["end"], w["label"]) for w in json.loads(output)["words"]]


def test_a_folder_gets_textgrids_as_mfa_writes_them(align, tmp_path):
    align("mine", "--out", "out")
    tiers = praat_tiers(tmp_path / "out/anna/x.TextGrid")
    assert list(tiers) == ["words", "phones"]
    assert_timed_like(tiers["words"], WORDS)
    assert [label for *_, label in tiers["phones"]] == [
        p for w in WORDS for p in SPELLINGS[w.label].split()
    ]
    assert {t for word in tiers["words"] for t in word[:2]} <= {
        t for p in tiers["phones"] for t in p[:2]
    }
    assert "pass --overwrite" in align("mine", "--out", "out", status=1).err
    align("mine", "--out", "out", "--overwrite")


def test_elan_json_and_csv_say_the_same(align, tmp_path):
    align("mine", "--out", "out", "--format", "eaf")
    eaf = pympi.Eaf(tmp_path / "out/anna/x.eaf")
    annotations = eaf.get_annotation_data_for_tier("words")
    assert_timed_like([(a / 1000, b / 1000, label) for a, b, label in annotations], WORDS)
    assert (tmp_path / "out/anna" / eaf.media_descriptors[0]["RELATIVE_MEDIA_URL"]).is_file()

    printed = align("mine/anna/x.wav", "--text", TEXT, "--format", "json").out
    assert_timed_like(words_in(printed), WORDS)
    assert json.loads(printed)["fit"] > 0.9
    rows = list(csv.DictReader(io.StringIO(align("mine", "--format", "csv").out)))
    assert list(rows[0]) == ["file", "start", "end", "label", "probability", "word", "duration"]
    assert [(r["label"], r["word"]) for r in rows[:3]] == [("sil", ""), ("s", "see"), ("i", "see")]
    assert float(rows[1]["duration"]) == pytest.approx(
        float(rows[1]["end"]) - float(rows[1]["start"])
    )


def test_an_unknown_word_is_timed_by_a_filler_and_counted(align, tmp_path):
    (tmp_path / "mine/anna/x.txt").write_text("see ash oazis issue sauce")
    assert "oazis (1)" in align("mine", "--out", "out").err
    tiers = praat_tiers(tmp_path / "out/anna/x.TextGrid")
    assert tiers["words"][2][:2] == pytest.approx((WORDS[2].start, WORDS[2].end), abs=0.025)
    assert (*tiers["words"][2][:2], "spn") in tiers["phones"]
    assert (tmp_path / "out/unknown-words.tsv").read_text() == "word\tcount\noazis\t1\n"
    assert "spn" not in read(tmp_path / "out").label_counts()


def test_what_is_in_brackets_takes_time_only_if_it_is_heard(align):
    text = "[door slams] see (issue) ash ((oasis)) issue [laughs] sauce"
    found = words_in(align("mine/anna/x.wav", "--text", text, "--format", "json").out)
    assert len(found) == 8
    assert_timed_like([word for word in found if word[1] > word[0]], WORDS)


def test_a_sentence_in_another_language_is_not_timed_by_fillers(align):
    err = align("mine/anna/x.wav", "--text", "она завела прядь волос за ухо", status=1).err
    assert "mostly of words that the dictionary lacks" in err


def test_several_tiers_can_be_named_and_unread_sentences_are_noted(align, tmp_path):
    said = {"text": [Segment(0, WORDS[1].end + 0.05, "see ash")]}
    said["Ben"] = [Segment(WORDS[2].start - 0.05, WORDS[4].end + 0.05, "oasis issue sauce")]
    write_grid(tmp_path / "mine/anna/x.TextGrid", said, len(SAMPLES) / RATE)
    assert "'Ben' in mine/anna/x.TextGrid" in align("mine").err
    assert_timed_like(words_in(align("mine", "--tier", "text,Ben", "--format", "json").out), WORDS)


def test_a_wrong_transcript_is_named_and_the_others_are_aligned(align, tmp_path):
    wrong = write_audio(
        tmp_path / "mine/anna/wrong.wav",
        speak(["sil", *"aiaiaiaiai", "sil"], np.random.default_rng(0))[0],
    )
    wrong.with_suffix(".lab").write_text("issue sauce see sauce")
    (tmp_path / "mine/anna/broken.wav").write_text("not audio")
    (tmp_path / "mine/anna/broken.txt").write_text("see")
    err = align("mine", "--out", "out", status=1).err
    assert "wrong.wav: its transcript in mine/anna/wrong.lab does not fit" in err
    assert "broken.wav" in err
    assert [path.name for path in (tmp_path / "out/anna").glob("*.TextGrid")] == ["x.TextGrid"]


def test_each_speakers_turns_are_aligned_in_their_own_tiers(align, tmp_path):
    turns = {
        "anna": [
            Segment(0, WORDS[1].end + 0.05, "see ash"),
            Segment(WORDS[4].start - 0.05, len(SAMPLES) / RATE, "sauce"),
        ],
        "ben": [Segment(WORDS[2].start - 0.05, WORDS[3].end + 0.05, "oasis issue")],
    }
    write_grid(tmp_path / "mine/anna/x.TextGrid", turns, len(SAMPLES) / RATE)
    align("mine", "--out", "out")
    tiers = praat_tiers(tmp_path / "out/anna/x.TextGrid")
    assert list(tiers) == ["anna - words", "anna - phones", "ben - words", "ben - phones"]
    assert_timed_like(tiers["anna - words"], [*WORDS[:2], WORDS[4]])
    assert_timed_like(tiers["ben - words"], WORDS[2:4])


def test_a_text_file_outranks_a_tier_that_holds_no_sentences(align, tmp_path):
    tiers = {"mood": [Segment(0, 1, "calm")], "topic-2": [Segment(0, 1, "food")]}
    write_grid(tmp_path / "mine/anna/x.TextGrid", tiers, len(SAMPLES) / RATE)
    assert_timed_like(words_in(align("mine", "--format", "json").out), WORDS)


def test_kaldis_utterances_are_timed_in_their_recording(align, tmp_path):
    cut = WORDS[2].start - 0.1
    tables = {
        "wav.scp": "r mine/anna/x.wav",
        "segments": f"a r 0 {cut}\nb r {cut} -1",
        "text": "a see ash\nb oasis issue sauce",
    }
    (tmp_path / "data").mkdir()
    for name, text in tables.items():
        (tmp_path / "data" / name).write_text(text)
    assert_timed_like(words_in(align("data", "--format", "json").out), WORDS)


def test_our_alignments_are_known_after_praat_saves_them(align, cli, phones, tmp_path):
    align("mine", "--out", "out")
    grid = parselmouth.read(str(tmp_path / "out/anna/x.TextGrid"))
    call(grid, "Insert boundary", 2, 0.05)
    call(grid, "Save as short text file", str(tmp_path / "mine/anna/x.TextGrid"))
    for folder in ("mine", "out"):
        assert "model-labelled" in cli("evaluate", folder, "--model", phones.folder).out
    write_labels(tmp_path / "mine/anna/x.lab", [Segment(0, 0.5, "own")])
    assert read(tmp_path / "mine").label_counts() == {"own": 1}

    (tmp_path / "mine/anna/x.lab").unlink()
    call(grid, "Insert interval tier", 3, "IPA")
    call(grid, "Insert boundary", 3, 0.1)
    call(grid, "Set interval text", 3, 1, "own")
    grid.save(str(tmp_path / "mine/anna/x.TextGrid"))
    assert read(tmp_path / "mine").label_counts() == {"own": 1}


def test_a_long_recording_survives_an_aside_and_an_unread_passage(align, tmp_path):
    rng = np.random.default_rng(0)
    said = [word for _ in range(150) for word in (*rng.choice(list(SPELLINGS), 3), "sil")]
    samples, truth = talk(said)
    aside, _ = speak("aiaiai" * 8, rng)
    cut = round((truth[150].start - 0.05) * RATE)
    write_audio(tmp_path / "long.wav", np.concatenate([samples[:cut], aside, samples[cut:]]))
    written = [s.label for s in truth]
    done = align(
        "long.wav",
        "--text",
        " ".join([*written[:300], *["issue"] * 40, *written[300:]]),
        "--format",
        "json",
    )
    found = words_in(done.out)
    assert len(found) == len(truth) + 40
    starts = [s.start + (number >= 150) * len(aside) / RATE for number, s in enumerate(truth)]
    heard = [start for start, end, _ in found if end > start]
    np.testing.assert_allclose(heard, starts, atol=0.05)
    assert "were not heard" in done.err
    assert "the transcript lacks" in done.err


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (["mine", "--text", "see"], "Drop --text"),
        (["mine", "a i"], "Drop the phones"),
        (["mine/anna/x.wav", "--text", "..."], "has no words"),
        (["mine/anna/x.wav", "--text", "missing.txt"], "no such file"),
        (["mine", "--transcripts", "letters"], "needs no --dictionary"),
        (["nowhere"], "no such file or folder"),
    ],
)
def test_what_cannot_be_aligned_says_why(align, words, cure):
    assert cure in align(*words, status=1).err


def test_a_model_of_other_phones_asks_for_its_dictionary(align, cli, phones):
    assert "Give the --dictionary" in cli("align", "mine", "--model", phones.folder, status=1).err


def test_from_python(align, phones, tmp_path):
    done = dsn_speech.align("mine", model=phones.result.model, dictionary="d.dict", out="out")
    said = phones.result.model.align_text(SAMPLES, TEXT, RATE, dictionary=tmp_path / "d.dict")
    for prediction in (said, *done.predictions):
        assert_timed_like([(w.start, w.end, w.label) for w in prediction.words], WORDS)
    assert done.review[0].probability == pytest.approx(said.fit, abs=0.01)
    assert done.rows[1]["word"] == "see"


def test_english_needs_nothing_and_keeps_its_stress(cli, tmp_path):
    speaker = shared("timit-sample") / "dr1-fvmh0"
    errors = []
    for line in cli("align", speaker, "--format", "json").out.splitlines():
        found = json.loads(line)
        truth = read_phn((speaker / found["file"]).with_suffix(".wrd"), RATE)
        errors += [w["start"] - s.start for w, s in zip(found["words"], truth, strict=True)]
    assert np.mean(np.abs(errors) < 0.02) > 0.7
    assert " IY1 " in cli("align", speaker / "sa1.wav").out
    assert " i " in cli("align", speaker / "sa1.wav", "--ipa").out
    other = (speaker / "sa2.txt").read_text()
    assert "does not fit" in cli("align", speaker / "sa1.wav", "--text", other, status=1).err


def test_the_shipped_refiner_sharpens_timits_boundaries():
    found = dsn_speech.evaluate(shared("timit-sample"), progress=False).boundaries
    assert found["within_10_ms"] > 68
    assert found["within_20_ms"] > 85
