import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import parselmouth
import pympi
import pytest
from parselmouth.praat import call
from support import (
    SMALL,
    phone_corpus,
    praat_tiers,
    read,
    sentence,
    sets,
    shared,
    write_audio,
    write_grid,
    write_labels,
)

SAMPLES, TRUTH = sentence(np.random.default_rng(7))


@pytest.fixture
def fill(cli, phones):
    return lambda place, out, *more: cli(
        "classify", place, "--model", phones.folder, "--fill", "--out", out, *more
    )


def labels(folder):
    return [s.label for u in read(folder).utterances for s in u.segments]


def correct_in_praat(path):
    """In a grid of TRUTH[:4]: relabels phone 5, moves the end of 8, and checks 14 and 15."""
    grid = parselmouth.read(str(path))

    def interval(tier, number):
        return call(grid, "Get interval at time", tier, TRUTH[number].middle)

    call(grid, "Set interval text", 2, interval(2, 5), "x")
    call(grid, "Remove right boundary", 2, interval(2, 8))
    call(grid, "Insert boundary", 2, TRUTH[8].end + 0.02)
    for number in (8, 9):
        call(grid, "Set interval text", 2, interval(2, number), TRUTH[number].label)
    call(grid, "Insert boundary", 4, TRUTH[14].start)
    call(grid, "Insert boundary", 4, TRUTH[15].end)
    call(grid, "Set interval text", 4, 2, "ok")
    grid.save(str(path))


CORRECTED = [*(s.label for s in TRUTH[:4]), "x", *(TRUTH[n].label for n in (8, 9, 14, 15))]
COUNTS = "3 were changed and 2 checked, and join yours. 10 untouched"


@pytest.mark.parametrize("suffix", [".TextGrid", ".phn"])
def test_changed_and_checked_guesses_join_and_untouched_ones_never(cli, fill, tmp_path, suffix):
    write_labels(write_audio(tmp_path / "mine/x.wav", SAMPLES).with_suffix(suffix), TRUTH[:4])
    fill("mine", "filled")
    assert praat_tiers(tmp_path / "filled/x.TextGrid")["checked"] == []
    assert (
        read(tmp_path / "filled").utterances[0].segments
        == read(tmp_path / "mine").utterances[0].segments
    )
    correct_in_praat(tmp_path / "filled/x.TextGrid")
    assert labels(tmp_path / "filled") == CORRECTED
    assert COUNTS in cli("check", "filled").out

    fill("filled", "again")
    assert labels(tmp_path / "again") == CORRECTED
    shutil.copy(tmp_path / "filled/x.TextGrid", tmp_path / "mine")
    assert labels(tmp_path / "mine") == CORRECTED


def test_a_folder_of_filled_files_inside_the_corpus_counts_once(fill, tmp_path):
    write_labels(write_audio(tmp_path / "mine/x.wav", SAMPLES).with_suffix(".phn"), TRUTH[:4])
    fill("mine", "mine/filled")
    correct_in_praat(tmp_path / "mine/filled/x.TextGrid")
    assert labels(tmp_path / "mine") == CORRECTED


def test_overwriting_never_loses_corrections_that_were_carried_over(cli, fill, phones, tmp_path):
    write_labels(write_audio(tmp_path / "mine/x.wav", SAMPLES).with_suffix(".phn"), TRUTH[:4])
    fill("mine", "first")
    correct_in_praat(tmp_path / "first/x.TextGrid")
    fill("first", "second")
    fill("first", "second", "--overwrite")
    words = [
        "classify",
        "mine",
        "--model",
        phones.folder,
        "--fill",
        "--out",
        "second",
        "--overwrite",
    ]
    assert "never replaced" in cli(*words, status=1).err


def test_an_elan_file_is_filled_as_one_and_keeps_its_structure(cli, fill, tmp_path):
    write_labels(write_audio(tmp_path / "mine/x.wav", SAMPLES).with_suffix(".eaf"), TRUTH[:4])
    eaf = pympi.Eaf(tmp_path / "mine/x.eaf")
    eaf.add_linguistic_type("remark", "Symbolic_Association", timealignable=False)
    eaf.add_tier("comment", "remark", "phones")
    eaf.add_ref_annotation("comment", "phones", round(1000 * TRUTH[1].middle), "creaky <&>")
    (tmp_path / "mine/x.eaf").unlink()
    eaf.to_file(tmp_path / "mine/x.eaf")
    fill("mine", "filled")

    path = tmp_path / "filled/x.eaf"
    names = [e.get("ANNOTATION_ID") for e in ElementTree.parse(path).iterfind("TIER/*/*")]
    assert len(set(names)) == len(names)
    filled = pympi.Eaf(path)
    for tier in ("phones", "comment"):
        assert filled.get_annotation_data_for_tier(tier) == eaf.get_annotation_data_for_tier(tier)
    start, end, _ = filled.get_annotation_data_for_tier("predicted")[1]
    filled.remove_annotation("predicted", (start + end) // 2)
    filled.add_annotation("predicted", start, end, "x")
    filled.add_annotation(
        "checked", round(1000 * TRUTH[14].start), round(1000 * TRUTH[15].end), "✓"
    )
    path.unlink()
    filled.to_file(path)
    expected = CORRECTED[:5] + CORRECTED[-2:]
    assert labels(tmp_path / "filled") == expected
    fill("filled", "again")
    assert labels(tmp_path / "again") == expected


def test_a_kaldi_directory_is_filled(fill, tmp_path):
    write_audio(tmp_path / "audio/x.wav", SAMPLES)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/wav.scp").write_text("r audio/x.wav")
    rows = [f"r 1 {s.start:.4f} {s.duration:.4f} {s.label}\n" for s in TRUTH[:4]]
    (tmp_path / "data/phones.ctm").write_text("".join(rows), encoding="utf-8")
    fill("data", "filled")
    correct_in_praat(tmp_path / "filled/x.TextGrid")
    assert labels(tmp_path / "filled") == CORRECTED


def test_the_least_certain_stretch_is_listed_first(fill, tmp_path):
    rng = np.random.default_rng(0)
    samples, _ = sentence(rng, words=14)
    samples[80_000:100_000] = rng.normal(0, 0.2, 20_000)
    write_audio(tmp_path / "mine/x.wav", samples)
    printed = fill("mine", "filled").out
    with (tmp_path / "filled/review.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    certainties = [float(row["probability"]) for row in rows]
    assert len(rows) > 2
    assert certainties == sorted(certainties)
    assert float(rows[0]["start"]) < 6.25 and float(rows[0]["end"]) > 5
    assert f"{float(rows[0]['start']):.2f}" in printed.splitlines()[2]


def test_corrections_change_the_model_and_untouched_guesses_do_not(cli, fill, tmp_path):
    phone_corpus(tmp_path / "mine", splits=["train"] * 3 + ["dev", "test"])
    write_labels(
        write_audio(tmp_path / "mine/train/spk0/x.wav", SAMPLES).with_suffix(".phn"), TRUTH[:4]
    )
    fill("mine", "filled")

    def trained(corpus):
        options = ["--from", "none", "--overwrite", *sets(*SMALL, "augment.copies=0")]
        said = cli("train", corpus, "--out", "m", *options).out
        return (tmp_path / "m/model.safetensors").read_bytes(), said

    before, _ = trained("mine")
    assert trained("filled")[0] == before
    correct_in_praat(tmp_path / "filled/train/spk0/x.TextGrid")
    after, said = trained("filled")
    assert after != before
    assert COUNTS in said


def test_corrections_add_to_transcripts_and_take_none_away(cli, fill, phones, tmp_path):
    wav = write_audio(tmp_path / "mine/x.wav", SAMPLES)
    spoken = [s.label for s in TRUTH if s.label != "sil"]
    wav.with_suffix(".txt").write_text(" ".join(spoken), encoding="utf-8")
    fill("mine", "filled")
    correct_in_praat(tmp_path / "filled/x.TextGrid")
    fill("filled", "again")
    options = ["--model", phones.folder, "--transcripts", "phones"]
    for folder in ("filled", "again"):
        scores = json.loads(cli("evaluate", folder, *options, "--json").out)
        assert (scores["totals"], scores["unseen_labels"]) == ({"phone_error_rate": 15}, {"x": 1})
    assert "(fit 1.00)" in cli("align", "again", *options).out
    assert labels(tmp_path / "filled") == CORRECTED[4:]


def test_a_tier_of_words_stays_labels_if_the_model_has_those_labels(fill, tmp_path):
    grid = write_audio(tmp_path / "mine/x.wav", SAMPLES).with_suffix(".TextGrid")
    write_grid(grid, {"words": TRUTH[:4]}, TRUTH[-1].end)
    fill("mine", "filled")
    correct_in_praat(tmp_path / "filled/x.TextGrid")
    assert labels(tmp_path / "filled") == CORRECTED


def test_a_folder_that_was_moved_says_where_its_recordings_were(cli, fill, tmp_path):
    write_audio(tmp_path / "mine/x.wav", SAMPLES)
    fill("mine", "filled")
    shutil.copytree(tmp_path / "filled", tmp_path / "deep/filled")
    assert "deep/mine/x.wav. Copy the label files" in cli("check", "deep/filled", status=1).err


def test_a_grid_with_no_record_of_our_guesses_says_how_to_use_corrections(cli):
    notes = json.loads(cli("check", shared("corrections-ignored", "cases"), "--json").out)["notes"]
    assert any("no record of our guesses" in note and "--fill" in note for note in notes)
