import json
import shutil

import numpy as np
import pytest
import soundfile
from support import RATE, SMALL, phone_corpus, read, sets, write_audio, write_grid, write_labels

from dsn_speech import load
from dsn_speech.core.records import Segment
from dsn_speech.model.container import Packed, read_packed, write_packed
from dsn_speech.tasks.registry import load_model


def scored(cli, *words):
    return json.loads(cli("evaluate", *words, "--json").out)


def test_training_audio_saved_again_is_still_known(cli, phones, tmp_path):
    for wav in phones.corpus.rglob("*.wav"):
        samples = soundfile.read(wav, dtype="int16")[0]
        flac = write_audio(tmp_path / "again" / wav.parent.name / f"{wav.stem}.flac", samples)
        shutil.copy(wav.with_suffix(".phn"), flac.parent)
    again = scored(cli, "again", "--model", phones.folder)
    assert (again["set"], again["totals"]) == ("held out", phones.results["totals"])
    everything = scored(cli, "again", "--model", phones.folder, "--split", "all")
    assert "not a test" in everything["notes"][0]


def test_a_model_without_fingerprints_still_knows_its_files_and_can_be_stacked_on(
    cli, phones, tmp_path
):
    arrays, about = read_packed(phones.folder / "model.safetensors")
    del arrays["heard_samples"]
    write_packed(tmp_path / "old", Packed(arrays, about))
    cli(
        "train",
        phone_corpus(tmp_path / "new", seed=1),
        "--from",
        "old",
        "--out",
        "m",
        *sets(*SMALL),
    )
    assert len(load_model("m").trained_on.fingerprints) == len(arrays["heard"]) + 16
    for model in ("old", "m"):
        assert scored(cli, phones.corpus / "train", "--model", model)["set"] == "seen in training"


def test_trainings_tier_is_read_from_all_grids_or_from_none(cli, tmp_path):
    utterances = read(phone_corpus(tmp_path / "mine", ".TextGrid")).utterances

    def relabel(own, *names):
        for u in own:
            write_grid(
                u.source.path.with_suffix(".TextGrid"), dict.fromkeys(names, u.segments), u.end
            )

    relabel(utterances, "phones", "IPA")
    cli("train", "mine", "--tier", "IPA", "--from", "none", "--out", "m", *sets(*SMALL))
    relabel(utterances[:1], "phones")
    error = cli("evaluate", "mine", "--model", "m", status=1).err
    assert "u0.TextGrid: has no interval tiers named 'IPA'" in error
    relabel(utterances, "phones")
    assert "--tier IPA fits none" in " ".join(scored(cli, "mine", "--model", "m")["notes"])


def test_align_reads_trainings_tier_and_keeps_labels_that_the_model_has(cli, tmp_path):
    for u in read(phone_corpus(tmp_path / "mine", ".TextGrid")).utterances:
        own = [Segment(s.start, s.end, s.label.replace("sil", "H#")) for s in u.segments]
        grid = u.source.path.with_suffix(".TextGrid")
        write_grid(grid, {"phones": [Segment(0, u.end, "a")], "mine": own}, u.end)
    cli("train", "mine", "--tier", "mine", "--from", "none", "--out", "m", *sets(*SMALL))
    aligned = json.loads(cli("align", u.source.path, grid, "--model", "m", "--format", "json").out)
    assert [s["label"] for s in aligned["segments"]] == [s.label for s in own]


def test_trainings_channel_is_read_again(cli, phones, tmp_path):
    corpus = shutil.copytree(phones.corpus, tmp_path / "stereo")
    for wav in corpus.rglob("*.wav"):
        samples = soundfile.read(wav, dtype="int16")[0]
        write_audio(wav, np.stack([samples[::-1], samples], axis=1))
    assert "different speech" in cli("check", corpus).out
    cli("run", phones.folder / "recipe.toml", "--data", corpus, "--channel", "2", "--out", "m")
    stereo, mono = (scored(cli, own, "--model", "m") for own in (corpus, phones.corpus))
    assert stereo["frame_state_error"] == mono["frame_state_error"] < 30
    assert stereo["notes"] == ["Channel 2 is read, as in training."]


def test_a_label_that_the_model_lacks_spoils_only_itself(cli, phones, tmp_path):
    u = read(phones.corpus / "test").utterances[0]
    wav = write_audio(tmp_path / "c/a.wav", soundfile.read(u.source.path)[0], RATE)
    segments = [
        Segment(s.start, s.end, "ǂ" if n == 3 else s.label) for n, s in enumerate(u.segments)
    ]
    write_labels(wav.with_suffix(".phn"), segments)
    timed = load(phones.folder).align(wav, segments)
    assert [s.label for s in timed.segments] == [s.label for s in segments]
    assert [s.end for s in timed.segments] == pytest.approx([s.end for s in segments], abs=0.04)
    assert timed.segments[3].probability == 0
    assert "lacks ǂ" in timed.notes[0]
    assert scored(cli, "c", "--model", phones.folder)["boundaries"]["within_50_ms"] == 100


def test_split_chooses_the_set_that_is_scored(cli, phones):
    found = {
        split: scored(cli, phones.corpus, "--model", phones.folder, "--split", split)
        for split in ("train", "dev", "test", "all")
    }
    assert {name: (own["set"], own["utterances"]) for name, own in found.items()} == {
        "train": ("train", 12),
        "dev": ("dev", 4),
        "test": ("test", 4),
        "all": ("all", 20),
    }
    assert found["dev"]["frame_state_error"] == phones.result.dev.frame_state_error
    assert found["test"]["frame_state_error"] == phones.result.frame_state_error
    frames = {name: own["totals"]["frame_state_error"] for name, own in found.items()}
    assert frames["all"] == frames["train"] + frames["dev"] + frames["test"]
    assert [name for name, own in found.items() if "not a test" in str(own["notes"])] == ["all"]


def test_a_split_that_the_corpus_does_not_give_is_an_error(cli, clips):
    done = cli("evaluate", clips.corpus, "--model", clips.folder, "--split", "dev", status=1)
    assert "Leave out --split, or use --split all." in done.err
