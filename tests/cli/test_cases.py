"""Inputs from other tools that once gave wrong results, each with its right one."""

import json

import pytest
from support import shared

from dsn_speech import DsnError, load


def case(name):
    return shared(name, "cases")


@pytest.fixture
def run(cli):
    def as_json(command, name, *options, status=0):
        return json.loads(cli(command, case(name), *options, "--json", status=status).out)

    return as_json


@pytest.mark.parametrize(
    ("name", "seconds", "noted"),
    [
        ("vbr-mp3-without-header/talk.mp3", 21.0, False),
        ("joined-mp3/talk.mp3", 21.55, False),
        ("flac-unknown-length/talk.flac", 21.55, False),
        ("wav-gst/a.wav", 16.08, True),
        ("wav-header-never-finished/zero.wav", 21.55, True),
        ("wav-header-never-finished/stale.wav", 21.55, True),
        ("browser-webm/talk.webm", 15.1, False),
        ("browser-webm/talk.wav", 15.1, False),
    ],
)
def test_all_of_the_audio_is_labelled(name, seconds, noted):
    said = load().classify(case(name))
    assert said.segments[-1].end == pytest.approx(seconds, abs=0.05)
    assert any(s.label != "sil" and s.start > seconds - 2 for s in said.segments)
    assert bool(said.notes) == noted


@pytest.mark.parametrize("name", ["bwf-cut-short/take.wav", "mp3-cut/half.mp3"])
def test_half_a_file_is_refused(name):
    with pytest.raises(DsnError, match="cut short"):
        load().classify(case(name))


@pytest.mark.parametrize(
    ("name", "expected", "note"),
    [
        ("folder-skips-mp4-webm", {"utterances": 36}, ""),
        ("tsv-unclosed-quote", {"utterances": 60}, ""),
        ("textgrid-nonzero-start/far", {"utterances": 1}, "shifted to 0"),
        ("textgrid-trigraphs", {"look_alike_labels": [["\\sh", "ʃ"]]}, ""),
        ("mfa-speaker-tiers", {"speakers": 4}, ""),
        ("eaf-beside-recordings", {"task": "phones", "speakers": 3, "utterances": 12}, ""),
        ("htk-state-aligned", {"labels": {"ih": 1, "sil": 2}}, ""),
        ("kaldi-position", {"labels": {"AH0": 3, "SIL": 3, "T": 2}}, "position suffixes"),
        ("kaldi-same-id", {"labels": {"a": 1, "b": 1, "c": 1}, "unlabelled_minutes": 0}, ""),
        ("kaldi-reco2file", {"labels": {"a": 2, "b": 1}}, ""),
        ("kaldi-segments-channel", {"labels": {"a": 1}}, ""),
        ("kaldi-overshoot", {"labels": {"a": 1}}, ""),
        ("kaldi-flac-pipe", {"labels": {"a": 1}}, ""),
        ("corrections-ignored", {}, "corrections made there are not used. Copy them"),
    ],
)
def test_check_finds_what_is_there(run, name, expected, note):
    about = run("check", name)
    assert {key: about[key] for key in expected} == expected
    assert note in " ".join(about["notes"])


def test_elans_duration_is_no_part_of_the_label(run):
    assert len(run("check", "elan-duration-column")["labels"]) == 34


def test_old_encodings_are_refused_until_named(run):
    problems = run("check", "encodings", status=1)["problems"]
    assert [(p["line"], "--encoding" in p["message"]) for p in problems] == [(18, True)] * 2
    for encoding, labels in (("cp1251", "ашы"), ("mac_roman", "éüñ")):
        assert run("check", "encodings", "--encoding", encoding)["labels"].keys() >= set(labels)


def test_sentences_are_transcripts(cli):
    assert "Give a --dictionary" in cli("train", case("utterance-labels"), status=1).err
    found = cli("check", case("utterance-labels"), "--transcripts", "letters").out
    assert "layout: recordings with transcripts" in found


def test_a_speaker_in_each_channel(run):
    tier = "--tier", "A - phones"
    chosen = run("evaluate", "speaker-per-channel/stereo", *tier, "--channel", "1")
    alone = run("evaluate", "speaker-per-channel/left", *tier)
    assert chosen["phone_error_rate"] == alone["phone_error_rate"] == pytest.approx(20, abs=1)
    assert "different speech" in run("evaluate", "speaker-per-channel/stereo", *tier)["notes"][0]


def test_a_shifted_grid_scores_as_an_unshifted_one(run):
    scored = run("evaluate", "textgrid-nonzero-start/near")
    assert scored["frame_phone_error"] == pytest.approx(14, abs=0.5)


def test_the_aligners_ipa_scores_and_aligns(cli, run):
    assert run("evaluate", "mfa-ipa-phones")["phone_error_rate"] == pytest.approx(18.5, abs=0.3)
    wav = case("mfa-ipa-phones/talk.wav")
    assert "note" not in cli("align", wav, wav.with_suffix(".TextGrid")).err
