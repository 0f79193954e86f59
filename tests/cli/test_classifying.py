import json
import shutil
from dataclasses import replace

import numpy as np
import parselmouth
import pytest
import soxr
from parselmouth.praat import call
from support import RATE, sentence, shared, write_audio

from dsn_speech.core.records import Segment
from dsn_speech.formats.columns import read_audacity
from dsn_speech.formats.kaldi import read_ctm
from dsn_speech.formats.textgrid import TextGrid, interval_tier, read_textgrid, write_textgrid
from dsn_speech.formats.tiers import Tier

SAMPLES, TRUTH = sentence(np.random.default_rng(7))


def praat_intervals(path, tier):
    grid = parselmouth.read(str(path))
    queries = ("Get start time of interval", "Get end time of interval", "Get label of interval")
    return [
        tuple(call(grid, q, tier, n + 1) for q in queries)
        for n in range(call(grid, "Get number of intervals", tier))
    ]


def test_bad_files_are_named_and_the_good_ones_still_classified(cli, phones, tmp_path):
    good = write_audio(tmp_path / "in/good.wav", SAMPLES)
    write_audio(tmp_path / "in/nan.wav", np.full(99, np.nan), subtype="FLOAT")
    write_audio(tmp_path / "in/zeros.wav", np.zeros(RATE))
    (tmp_path / "in/cut.wav").write_bytes(good.read_bytes()[:9000])
    (tmp_path / "in/text.wav").write_text("text")
    done = cli("classify", "in", "gone.wav", "--model", phones.folder, "--format", "json", status=1)
    assert [json.loads(line)["file"][3:] for line in done.out.splitlines()] == [
        "good.wav",
        "zeros.wav",
    ]
    assert "NaN" not in done.out
    assert [line.split(":")[1][-7:] for line in done.err.splitlines()] == [
        "cut.wav",
        "nan.wav",
        "ext.wav",
        "one.wav",
    ]


def test_every_format_holds_the_same_segments_and_names_stay_distinct(cli, phones, tmp_path):
    for folder in "ab":
        write_audio(tmp_path / folder / "x.wav", SAMPLES)
    for kind in ("json", "csv", "textgrid", "ctm", "audacity"):
        cli(
            "classify",
            "a/x.wav",
            "b/x.wav",
            "--model",
            phones.folder,
            "--format",
            kind,
            "--out",
            "out",
        )
    out = tmp_path / "out/b"
    expected = [
        (s["start"], s["end"], s["label"])
        for s in json.loads((out / "x.json").read_bytes())["segments"]
    ]
    assert [label for _, _, label in expected] == [s.label for s in TRUTH]
    for segments in (
        read_audacity(out / "x.txt"),
        read_ctm(out / "x.ctm")["b/x", "1"],
        read_textgrid(out / "x.TextGrid").tiers[0].segments,
    ):
        assert [(s.start, pytest.approx(s.end, abs=2e-6), s.label) for s in segments] == expected
    assert len((tmp_path / "out/a/x.csv").read_bytes().splitlines()) == 1 + len(expected)


@pytest.mark.parametrize("seconds", [1.003, 1.0179, 0.004])
def test_praat_opens_our_textgrids_which_are_gapless(cli, phones, tmp_path, seconds):
    samples = soxr.resample(SAMPLES, RATE, 22050)[: round(seconds * 22050)]
    cli(
        "classify",
        write_audio(tmp_path / "x.wav", samples, 22050),
        "--model",
        phones.folder,
        "--format",
        "textgrid",
        "--out",
        "out",
    )
    starts, ends, labels = zip(*praat_intervals(tmp_path / "out/x.TextGrid", 1), strict=True)
    assert (*starts, len(samples) / 22050) == (0, *ends)
    assert all(labels)


def test_fill_keeps_every_tier_and_predicts_only_the_unlabelled(cli, phones, tmp_path):
    end, known = TRUTH[-1].end, [*TRUTH[:4], replace(TRUTH[9], label='my "own"\nlabel')]
    tiers = (
        interval_tier("phones", known, 0, end),
        Tier("tones", 0, end, (Segment(0.3, 0.3, "H*"),), points=True),
    )
    wav = write_audio(tmp_path / "mine/x.wav", SAMPLES)
    original = write_textgrid(TextGrid(0, end, tiers)).encode("utf-16")
    wav.with_suffix(".TextGrid").write_bytes(original)

    for refused in (["--fill", "--overwrite"], ["--format", "textgrid", "--overwrite"]):
        cli("classify", "mine", "--model", phones.folder, "--out", "mine", *refused, status=1)
    cli("classify", "mine", "--model", phones.folder, "--fill", "--out", "filled")

    assert wav.with_suffix(".TextGrid").read_bytes() == original
    copy = tmp_path / "filled/x.TextGrid"
    assert read_textgrid(copy).tiers[:2] == tiers
    predicted = praat_intervals(copy, 3)
    assert [(a, b) for a, b, label in predicted if not label] == [
        (0, TRUTH[3].end),
        (TRUTH[9].start, TRUTH[9].end),
    ]
    assert [label for a, b, label in predicted if label] == [
        s.label for s in TRUTH[4:9] + TRUTH[10:]
    ]
    assert all(0 <= float(label) <= 1 for _, _, label in praat_intervals(copy, 4) if label)
    shutil.copy(wav, copy.parent)
    assert sum(
        json.loads(cli("check", "filled", "--json", "--empty", "ignore").out)["labels"].values()
    ) == len(known)


@pytest.mark.parametrize("mode", [["--fill"], ["--format", "textgrid"]])
def test_overwrite_replaces_stale_predictions_but_never_corrections(cli, phones, tmp_path, mode):
    wav, copy = write_audio(tmp_path / "mine/x.wav", SAMPLES), tmp_path / "out/x.TextGrid"
    words = ["classify", wav, "--model", phones.folder, "--out", "out", "--overwrite", *mode]
    for labelled in (2, 4):
        tier = interval_tier("phones", TRUTH[:labelled], 0, TRUTH[-1].end)
        grid = write_textgrid(TextGrid(0, TRUTH[-1].end, (tier,)))
        wav.with_suffix(".TextGrid").write_text(grid, encoding="utf-8")
        cli(*words)
    ours, praat = copy.read_text(encoding="utf-8"), parselmouth.read(str(copy))
    call(praat, "Set interval text", 2 if "--fill" in mode else 1, 2, "corrected")
    praat.save(str(copy))
    for edited in (copy.read_bytes(), ours.replace('"predicted"', '"notes"').encode()):
        copy.write_bytes(edited)
        assert "never replaced" in cli(*words, status=1).err
        assert copy.read_bytes() == edited


def test_a_textgrid_of_predictions_alone_counts_as_unlabelled(cli, phones, tmp_path):
    wav = write_audio(tmp_path / "mine/x.wav", SAMPLES)
    cli("classify", wav, "--model", phones.folder, "--format", "textgrid", "--out", "mine")
    cli("classify", wav, "--model", phones.folder, "--fill", "--out", "filled")
    tiers = read_textgrid(tmp_path / "filled/x.TextGrid").tiers
    assert [s.label for s in tiers[2].segments] == [s.label for s in tiers[0].segments]


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        (["--fill", "--format", "csv", "--out", "out"], "Drop it"),
        (["--top", "3"], "--posteriors"),
        (["--out", "x.TextGrid"], "--format"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(cli, phones, tmp_path, options, cure):
    wav = write_audio(tmp_path / "x.wav", SAMPLES)
    assert cure in cli("classify", wav, "--model", phones.folder, *options, status=1).err


def test_align_keeps_a_partly_filled_textgrid_to_its_labelled_time(cli, phones, tmp_path):
    samples, truth = sentence(np.random.default_rng(3), words=30)
    known = [s for s in truth if 3 < s.start < 5 or 8 < s.start < 10]
    grid = TextGrid(0, truth[-1].end, (interval_tier("phones", known, 0, truth[-1].end),))
    (tmp_path / "x.TextGrid").write_text(write_textgrid(grid), encoding="utf-8")
    wav = write_audio(tmp_path / "x.wav", samples)
    said = cli("align", wav, "x.TextGrid", "--model", phones.folder, "--format", "json").out
    timed = json.loads(said)["segments"]
    assert [s["label"] for s in timed] == [s.label for s in known]
    assert [s["end"] for s in timed] == pytest.approx([s.end for s in known], abs=0.05)


def test_posteriors_and_a_plot(cli, phones, tmp_path):
    cli(
        "classify",
        write_audio(tmp_path / "x.wav", SAMPLES),
        "--model",
        phones.folder,
        "--posteriors",
        "p",
        "--plot",
        "x.png",
    )
    saved = np.load(tmp_path / "p/x.npz")
    np.testing.assert_allclose(saved["posteriors"].sum(axis=1), 1, atol=1e-5)
    assert [
        saved["labels"][saved["posteriors"][int(s.middle / saved["hop"])].argmax()] for s in TRUTH
    ] == [s.label for s in TRUTH]
    assert (tmp_path / "x.png").read_bytes().startswith(b"\x89PNG")


def test_align_takes_phones_or_a_file_of_them(cli, phones, tmp_path):
    wav, spoken = (
        write_audio(tmp_path / "x.wav", SAMPLES),
        " ".join(s.label for s in TRUTH if s.label != "sil"),
    )
    (tmp_path / "phones.txt").write_text(spoken, encoding="utf-8")
    typed, read = (
        cli("align", wav, given, "--model", phones.folder, "--format", "ctm").out
        for given in (spoken, "phones.txt")
    )
    assert typed == read
    assert [line.split()[4] for line in typed.splitlines()] == [s.label for s in TRUTH]


def test_clips_get_a_label_a_ranking_or_nothing(cli, clips):
    words = [
        "classify",
        clips.corpus / "up/up_p0_0.wav",
        "--model",
        clips.folder,
        "--format",
        "json",
    ]
    said = json.loads(cli(*words, "--top", "9").out)
    assert said["label"] == said["top"][0]["label"] == "up"
    assert len(said["top"]) == 3
    assert json.loads(cli(*words, "--threshold", "1").out)["label"] is None
    assert [s["label"] for s in json.loads(cli(*words, "--find").out)["segments"]] == ["up"]


def test_the_ready_model_speaks_ipa_and_scores_other_phone_sets(cli):
    wav = shared("timit-sample") / "dr1-fvmh0/sa1.wav"  # "She had your dark suit..."
    assert [
        line.split()[4]
        for line in cli("classify", wav, "--ipa", "--format", "ctm").out.splitlines()
    ][:3] == ["sil", "ʃ", "i"]
    assert " sh " in cli("align", wav, wav.with_suffix(".phn")).out
    scored = json.loads(cli("evaluate", wav.parents[1], "--json").out)
    assert (scored["utterances"], scored["unseen_labels"]) == (96, {})
    assert scored["phone_error_rate"] < 35.6
