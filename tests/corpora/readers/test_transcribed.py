import numpy as np
import pympi
import pytest
from support import RATE, read, shared, write_audio, write_grid, write_labels

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment

NOISE = np.random.default_rng(0).normal(0, 0.1, 6 * RATE)
TEXT = "She had your dark suit."
PHONES = "sh iy hh ae d y ao r d aa r k s uw t"


def found(root, **settings):
    corpus = read(root, **settings)
    corpus.raise_first_problem()
    return [(u.speaker, u.split, u.source.start + u.start, u.text) for u in corpus.utterances]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", TEXT),
        ("a.lab", f"\n{TEXT}\r\n"),
        ("a.TXT", f"0 96000 {TEXT}"),
        ("a.txt", f"0\t96000\t{TEXT}"),
    ],
)
def test_a_text_file_beside_its_recording(tmp_path, name, text):
    write_audio(tmp_path / "a.wav", NOISE)
    (tmp_path / name).write_text(text)
    (u,) = read(tmp_path).utterances
    assert (u.text, " ".join(s.label for s in u.segments)) == (TEXT, PHONES)


def test_librispeech_as_it_is_downloaded(tmp_path):
    for part, speaker in (("train-clean-100", 19), ("dev-clean", 84), ("test-clean", 61)):
        chapter = tmp_path / "LibriSpeech" / part / str(speaker) / "7"
        write_audio(chapter / f"{speaker}-7-0000.flac", NOISE)
        (chapter / f"{speaker}-7.trans.txt").write_text(
            f"{speaker}-7-0000 NO\n{speaker}-7-0001 GO\n"
        )
    (tmp_path / "LibriSpeech/README.TXT").write_text("About the corpus")
    assert found(tmp_path) == [
        ("84", "dev", 0, "NO"),
        ("61", "test", 0, "NO"),
        ("19", "train", 0, "NO"),
    ]
    assert "3 transcripts without a recording" in " ".join(read(tmp_path).findings.remarks())


def test_common_voices_tables_give_speakers_and_splits(tmp_path):
    for number, table in enumerate(["train", "test", "invalidated"]):
        write_audio(tmp_path / f"clips/{number}.wav", NOISE)
        rows = f'client_id\tpath\tsentence\tup_votes\nv{number}\t{number}.mp3\t"No," he said\t2\n'
        (tmp_path / f"{table}.tsv").write_text(rows)
    expected = [("v0", "train", 0, '"No," he said'), ("v1", "test", 0, '"No," he said')]
    assert found(tmp_path) == expected
    assert found(tmp_path / "test.tsv") == expected[1:]


def test_the_real_common_voice():
    corpus = read(shared("common-voice"))
    assert [len(corpus.speakers(split)) for split in ("train", "dev", "test")] == [130, 19, 19]


def test_kaldis_text(tmp_path):
    wav = write_audio(tmp_path / "a.wav", NOISE)
    tables = {
        "wav.scp": f"a {wav}",
        "segments": "u1 a 0 2\nu2 a 3 5\nu3 a 5 6",
        "text": "u2 go\nu1 no\nu3",
        "utt2spk": "u1 x\nu2 y\nu3 y",
    }
    for name, text in tables.items():
        (tmp_path / name).write_text(text)
    assert found(tmp_path) == [("x", "", 0, "no"), ("y", "", 3, "go")]


def test_a_tier_for_each_speaker_in_praat_and_in_elan(tmp_path):
    turns = {"anna": [Segment(0, 2, TEXT)], "ben": [Segment(1.5, 5, "I know that she did")]}
    for name in ("praat", "elan"):
        write_audio(tmp_path / name / "a.wav", NOISE)
    write_grid(tmp_path / "praat/a.TextGrid", turns | {"notes": [Segment(0, 6, "a fan hums")]}, 6)
    eaf = pympi.Eaf()
    for speaker, (s,) in turns.items():
        for kind, text in (("tx", s.label), ("ft", "une traduction libre de cela")):
            eaf.add_tier(f"{kind}@{speaker}")
            eaf.add_annotation(f"{kind}@{speaker}", int(1000 * s.start), int(1000 * s.end), text)
    eaf.to_file(tmp_path / "elan/a.eaf")
    expected = [(speaker, "", s.start, s.label) for speaker, (s,) in turns.items()]
    assert found(tmp_path / "praat") == found(tmp_path / "elan") == expected


def test_a_translation_is_not_taken_for_a_second_speaker(tmp_path):
    write_audio(tmp_path / "a.wav", NOISE)
    tiers = {"English": [Segment(0, 2, TEXT)], "German": [Segment(0, 2, "Sie hatte deinen Anzug")]}
    write_grid(tmp_path / "a.TextGrid", tiers, 6)
    with pytest.raises(DsnError, match="not two speakers' turns"):
        found(tmp_path)
    assert found(tmp_path, tier="english") == [("", "", 0, TEXT)]


def test_phone_strings_are_not_read_as_the_names_of_letters(tmp_path):
    write_audio(tmp_path / "a.wav", NOISE).with_suffix(".txt").write_text("d a s v I l z i a m")
    with pytest.raises(DsnError, match="look like strings of phones"):
        found(tmp_path)


def test_timed_labels_outrank_a_transcript_and_lend_it_their_spelling(tmp_path):
    for name in "ab":
        write_audio(tmp_path / f"{name}.wav", NOISE).with_suffix(".txt").write_text("She")
    write_labels(tmp_path / "a.phn", [Segment(0, 3, "ʃ"), Segment(3, 6, "iː")])
    utterances = read(tmp_path).utterances
    assert [(u.text, [s.label for s in u.segments]) for u in utterances] == [
        ("", ["ʃ", "iː"]),
        ("She", ["ʃ", "iː"]),
    ]
    assert len(read(tmp_path, transcripts="none").utterances) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Она завела прядь волос", "lacks many of their words"),
        (TEXT, "not the labels in use"),
    ],
)
def test_transcripts_that_do_not_suit_are_never_learnt(tmp_path, text, cause):
    for name in "ab":
        write_audio(tmp_path / f"{name}.wav", NOISE)
    (tmp_path / "b.txt").write_text(text, encoding="utf-8")
    write_labels(tmp_path / "a.phn", [Segment(0, 3, "zz"), Segment(3, 6, "sch")])
    corpus = read(tmp_path)
    assert [u.id for u in corpus.utterances] == ["a"]
    assert cause in corpus.findings.notes[0]
    with pytest.raises(DsnError, match=f"b.txt: .*{cause}.*`dictionary`"):
        found(tmp_path, transcripts="words")
