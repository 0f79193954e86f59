import subprocess
import sys

import numpy as np
import pytest
import soundfile
from support import (
    RATE,
    ROOT,
    SMALL_VALUES,
    phone_corpus,
    praat_tiers,
    read,
    shared,
    write_audio,
    write_labels,
)

import dsn_speech
from dsn_speech.core.phone_sets import CMU_TO_IPA
from dsn_speech.core.records import Segment
from dsn_speech.formats.columns import read_phn
from dsn_speech.tasks.scoring import labels_at
from dsn_speech.workflows.recipes import load_recipe

SPLITS = ["train"] * 3 + ["dev", "test"]
QUICK = {"base": "none", "overrides": SMALL_VALUES | {"augment.copies": 1}, "progress": False}


def without_times(root, spell=" ".join, keep=lambda path: False):
    """Swaps the labels for transcripts, and returns each recording's spoken phones."""
    truth = {}
    for path in sorted(phone_corpus(root, splits=SPLITS).rglob("*.phn")):
        spoken = [s for s in read_phn(path, RATE) if s.label != "sil"]
        if not keep(path):
            truth[path.relative_to(root).with_suffix("")] = spoken
            path.with_suffix(".txt").write_text(spell([s.label for s in spoken]), encoding="utf-8")
            path.unlink()
    return truth


def test_phone_strings_train_a_model_and_its_alignments_are_saved(tmp_path, phones):
    truth = without_times(tmp_path / "c")
    wrong = tmp_path / "c/train/spk0/u0.txt"
    wrong.write_text("a i " * 8)
    run = dsn_speech.train(tmp_path / "c", tmp_path / "run", transcripts="phones", **QUICK)
    assert list(run.metrics) == ["phone_error_rate"]
    assert run.phone_error_rate < 5
    assert run.totals["phone_error_rate"] == 4 * 15
    assert "against transcripts" in run.silence_rule
    assert any("do not fit" in note and "train/spk0/u0" in note for note in run.notes)
    assert not run.model.trained.decoder.refiner

    del truth[wrong.relative_to(tmp_path / "c").with_suffix("")]
    assert len(list((tmp_path / "run/alignments").rglob("*.TextGrid"))) == len(truth)
    errors = []
    for name, spoken in truth.items():
        found = praat_tiers(tmp_path / f"run/alignments/{name}.TextGrid")["phones"]
        errors += [start - s.start for (start, *_), s in zip(found, spoken, strict=True)]
    assert np.mean(np.abs(errors) < 0.02) > 0.95

    again = dsn_speech.evaluate(tmp_path / "c", tmp_path / "run", progress=False)
    assert (again.phone_error_rate, again.boundaries) == (run.phone_error_rate, None)
    assert dsn_speech.align(tmp_path / "c/test", model=run.model, progress=False).errors == []
    assert dsn_speech.evaluate(phones.corpus, run.model, progress=False).phone_error_rate < 5


def test_errors_against_a_transcript_are_its_edit_distance(tmp_path, phones):
    without_times(tmp_path)
    for path in (tmp_path / "test").rglob("*.txt"):
        said = path.read_text(encoding="utf-8").split()
        path.write_text(" ".join(said[:5] + said[7:]), encoding="utf-8")
    scores = dsn_speech.evaluate(tmp_path, phones.folder, transcripts="phones", progress=False)
    assert scores.phone_error_rate == pytest.approx(100 * 2 / 13)


def test_letters_and_timed_recordings_mix(tmp_path):
    def spell(phones):
        return "".join(phones).replace("S", "x").title() + "."

    without_times(tmp_path / "c", spell, keep=lambda path: path.stem == "u0")
    (tmp_path / "map").write_text("x S\n")
    settings = {"transcripts": "letters", "map": tmp_path / "map"}
    assert dsn_speech.check(tmp_path / "c", **settings).utterances == 20
    run = dsn_speech.train(tmp_path / "c", tmp_path / "run", **settings, **QUICK)
    assert run.model.labels == ("S", "a", "i", "s", "sil", "ʊ")
    assert run.phone_error_rate < 5
    assert run.totals["segment_error"] == 19


def test_one_long_recording_with_a_dictionary(tmp_path):
    truth = without_times(tmp_path / "parts")
    samples = [soundfile.read(tmp_path / f"parts/{name}.wav")[0] for name in truth]
    write_audio(tmp_path / "c/story.wav", np.concatenate(samples))
    phones = [s.label for spoken in truth.values() for s in spoken]
    words = {
        f"w{chr(97 + n % 26)}{chr(97 + n // 26)}": phones[5 * n : 5 * n + 5] for n in range(60)
    }
    (tmp_path / "c/story.txt").write_text(" ".join(words))
    entries = "".join(f"{word} {' '.join(own)}\n" for word, own in words.items())
    (tmp_path / "d").write_text(entries, encoding="utf-8")
    run = dsn_speech.train(tmp_path / "c", tmp_path / "run", dictionary=tmp_path / "d", **QUICK)
    assert run.phone_error_rate < 10
    found = praat_tiers(tmp_path / "run/alignments/story.TextGrid")["words"]
    assert [label for *_, label in found] == list(words)
    assert load_recipe(tmp_path / "run/recipe.toml").corpus.dictionary == str(tmp_path / "d")


def test_a_long_recording_that_never_aligns_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    write_audio(tmp_path / "c/story.wav", rng.normal(0, 0.1, 50 * RATE))
    (tmp_path / "c/story.txt").write_text(" ".join(rng.choice(list("abdefgiklmnoprstu"), 600)))
    with pytest.raises(dsn_speech.DsnError, match=r"story\.wav: .* could not be aligned"):
        dsn_speech.train(tmp_path / "c", tmp_path / "run", transcripts="phones", **QUICK)


def test_precise_labels_get_a_refiner_of_their_own_and_rough_ones_do_not(tmp_path):
    phone_corpus(tmp_path / "c", each=8, splits=SPLITS)
    dsn_speech.train(tmp_path / "c", tmp_path / "precise", **QUICK)
    assert dsn_speech.load(tmp_path / "precise").trained.decoder.refiner
    scores = dsn_speech.evaluate(tmp_path / "c", tmp_path / "precise", progress=False)
    assert scores.boundaries["within_10_ms"] > 99

    rng = np.random.default_rng(0)
    for path in (tmp_path / "c").rglob("*.phn"):
        exact = read_phn(path, RATE)
        times = [0, *(s.start + rng.uniform(-0.03, 0.03) for s in exact[1:]), exact[-1].end]
        write_labels(path, [Segment(*times[n : n + 2], s.label) for n, s in enumerate(exact)])
    assert not dsn_speech.train(
        tmp_path / "c", tmp_path / "rough", **QUICK
    ).model.trained.decoder.refiner


@pytest.mark.parametrize("spell", [str.upper, CMU_TO_IPA.get])
def test_english_phone_strings_keep_their_own_spelling(tmp_path, spell):
    written = set()
    for ogg in sorted(shared("librispeech-phones").glob("dev/121/*.ogg"))[:8]:
        said = [spell(s.label) for s in read_phn(ogg.with_suffix(".phn"), RATE) if s.label != "sil"]
        wav = write_audio(tmp_path / f"c/{ogg.stem}.wav", soundfile.read(ogg)[0])
        wav.with_suffix(".txt").write_text(" ".join(said), encoding="utf-8")
        written.update(said)
    run = dsn_speech.train(tmp_path / "c", tmp_path / "run", transcripts="phones", **QUICK)
    assert set(run.model.labels) == written | {"sil"}
    english = dsn_speech.evaluate(tmp_path / "c", transcripts="phones", progress=False)
    assert english.phone_error_rate < 35


def test_a_recipe_stored_by_the_first_release_still_passes_over_transcripts():
    stored = sorted((ROOT / "tests/stored").rglob("recipe.toml"))
    assert stored
    assert {load_recipe(path).corpus.transcripts for path in stored} == {"none"}


@pytest.fixture
def librispeech(tmp_path):
    for split, part in {"train": "train-clean-5", "dev": "dev-clean", "test": "test-clean"}.items():
        speaker = min((shared("librispeech-phones") / split).iterdir())
        for ogg in sorted(speaker.glob("*.ogg"))[:4]:
            chapter = tmp_path / "LibriSpeech" / part / speaker.name / ogg.name.split("-")[1]
            write_audio(chapter / f"{ogg.stem}.flac", soundfile.read(ogg)[0])
            words = ogg.with_suffix(".txt").read_text().split()[2:]
            with (chapter / f"{ogg.stem.rpartition('-')[0]}.trans.txt").open("a") as table:
                print(ogg.stem, *map(str.upper, words), file=table)
    return tmp_path / "LibriSpeech"


def test_librispeech_runs_as_it_is_downloaded(librispeech, tmp_path):
    small = SMALL_VALUES | {"augment.copies": 0}
    run = dsn_speech.run(
        "librispeech", librispeech, tmp_path / "run", overrides=small, progress=False
    )
    assert (run.speaker_rule, run.utterances) == ("unseen speakers", 4)
    assert {"ah", "sil"} <= set(run.model.labels)
    assert len(list((tmp_path / "run/alignments/dev-clean").rglob("*.TextGrid"))) == 4
    assert 10 < dsn_speech.evaluate(librispeech, progress=False).phone_error_rate < 35
    compared = dsn_speech.benchmark(
        "librispeech", librispeech, tmp_path / "b", models="dsn", overrides=small, progress=False
    )
    assert compared.rows[0].phone_error_rate == run.phone_error_rate


def test_the_script_gives_librispeech_labels_like_pocketsphinxs(librispeech, tmp_path):
    script = ROOT / "data_prep/align_librispeech.py"
    subprocess.run(
        [sys.executable, script, librispeech / "dev-clean", tmp_path / "out"], check=True
    )
    utterances = read(tmp_path / "out").utterances
    assert len(utterances) == 4
    for u in utterances:
        theirs = read_phn(shared("librispeech-phones") / f"dev/{u.id}.phn", RATE)
        ours = labels_at(u.segments, [s.middle for s in theirs])
        assert np.mean([label == s.label for label, s in zip(ours, theirs, strict=True)]) > 0.8
