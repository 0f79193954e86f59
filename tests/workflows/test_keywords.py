"""What `train` gives by default for words, and how it tells them from other classes."""

import json
import shutil

import numpy as np
import pytest
from support import RATE, SMALL, in_a_row, sets, shared, write_audio

import dsn_speech
from dsn_speech import DsnError, train
from dsn_speech.core.records import Source
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.reading import DEMO, read_corpus
from dsn_speech.formats.audio import read_samples
from dsn_speech.tasks.clips.keywords.sampling import sample_classes


def trained(corpus, out, **options):
    return train(corpus, out, encoder="none", device="cpu", progress=False, **options)


def copied(paths, root, class_of):
    for path in paths:
        (root / class_of(path)).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / class_of(path))
    return root


def test_unheard_takes_are_named_and_each_is_found_once(keywords):
    model = dsn_speech.load(keywords.folder)
    answers = [
        model.classify(take).label == phrase
        for phrase, takes in keywords.unheard.items()
        for take in takes
    ]
    assert np.mean(answers) >= 0.9
    samples, takes = in_a_row(keywords, each=10)
    events = model.classify(samples, RATE).segments
    hits = [[e for e in events if t.start < e.middle < t.end and e.label == t.label] for t in takes]
    assert len(events) == sum(map(bool, hits)) >= 0.85 * len(takes)


def test_other_speech_raises_few_alarms(keywords):
    paths = sorted(shared("librispeech-phones").glob("dev/*/*.ogg"))
    found = list(keywords.result.model.classify_files(paths, find=True))
    assert sum(own.duration for own in found) > 15 * 60
    assert sum(len(own.segments) for own in found) <= 2


def test_tones_music_noise_and_slivers_get_no_label(keywords):
    rng = np.random.default_rng(0)
    time = np.arange(RATE) / RATE
    tune = [np.sign(np.sin(2 * np.pi * hz * time[:3000])) for hz in (262, 330, 392, 523, 392)]
    word = read_samples(Source(keywords.unheard["alexa"][0]), RATE)
    loudest = int(abs(word).argmax())
    sounds = [np.sin(2 * np.pi * hz * time) for hz in (100, 440, 1000, 3000)]
    sounds += [np.concatenate(tune), rng.standard_normal(RATE), np.zeros(RATE), np.ones(RATE)]
    sounds += [word[loudest : loudest + size] for size in (1, 80, 400)]
    for sound in sounds:
        assert keywords.result.model.classify(0.3 * sound, RATE).label is None
        assert keywords.result.model.classify(0.3 * sound, RATE, find=True).segments == ()


def test_false_alarms_moves_the_thresholds_to_what_other_speech_then_raises(keywords, tmp_path):
    lax = trained(keywords.corpus, tmp_path / "lax", false_alarms=200)
    strict = trained(keywords.corpus, tmp_path / "strict", false_alarms=0.01)
    for phrase, usual in keywords.result.model.thresholds.items():
        assert lax.model.thresholds[phrase] < usual < strict.model.thresholds[phrase] < 1
    assert lax.search.false_alarms == pytest.approx(200, rel=0.1)
    paths = sorted(shared("librispeech-phones").glob("dev/*/*.ogg"))
    found = list(lax.model.classify_files(paths, find=True))
    hours = sum(own.duration for own in found) / 3600
    assert 100 < sum(len(own.segments) for own in found) / hours < 400


def test_the_results_say_what_was_chosen_and_what_a_search_finds(keywords, cli, tmp_path):
    results = json.loads((keywords.folder / "results.json").read_text())
    assert any("taken for words" in note for note in results["notes"])
    alarms, recalls = np.transpose(results["search"]["curve"])
    assert (np.diff(alarms) > 0).all() and (np.diff(recalls) >= 0).all()
    assert "Recall against false alarms" in (keywords.folder / "report.html").read_text()
    copied(keywords.unheard["alexa"], tmp_path / "new", lambda path: "alexa")
    assert "false alarms an hour" in cli("evaluate", "new", "--model", keywords.folder).out


def test_the_report_names_a_misjudged_clip(keywords, tmp_path):
    corpus = shutil.copytree(keywords.corpus, tmp_path / "corpus/train").parent
    copied(keywords.unheard["computer"][:3], corpus / "test", lambda path: "computer")
    shutil.copy(keywords.unheard["alexa"][0], corpus / "test/computer/<b>odd.opus")
    page = (trained(corpus, tmp_path / "run").folder / "report.html").read_text()
    assert "computer/&lt;b&gt;odd</td><td>computer</td><td>alexa<" in page


def test_its_recipe_trains_the_same_model_and_other_presets_beside_it(keywords, tmp_path):
    recipe = keywords.folder / "recipe.toml"
    again = dsn_speech.run(recipe, keywords.corpus, tmp_path / "run", progress=False)
    assert again.model.thresholds == keywords.result.model.thresholds
    small = {"presets.mlp.width": 16, "presets.mlp.epochs": 1}
    result = dsn_speech.benchmark(
        recipe, keywords.corpus, tmp_path / "b", models="tuned,mlp", overrides=small, progress=False
    )
    assert [row.title() for row in result.rows] == ["DSN (tuned)", "MLP"]


def test_one_keyword_is_enough(keywords, tmp_path):
    shutil.copytree(keywords.corpus / "computer", tmp_path / "one/computer")
    model = trained(tmp_path / "one", tmp_path / "run", classes="words").model
    said = {k: [model.classify(p).label for p in takes] for k, takes in keywords.unheard.items()}
    assert said["computer"].count("computer") >= 8
    assert (said["alexa"] + said["smart-mirror"]).count(None) >= 18


def test_background_costs_no_accuracy(tmp_path):
    case = shared("background-collapse", "cases")
    commands = read_corpus(shared("speech-commands"), CorpusSettings())
    words = {path.name for path in (case / "clips").iterdir()}
    clips = [u for u in commands.split("dev") if u.segments[0].label in words]

    def accuracy(name, **options):
        model = trained(case / "clips", tmp_path / name, **options).model
        answers = model.classify_files([u.source.path for u in clips])
        return np.mean(
            [a.label == u.segments[0].label for a, u in zip(answers, clips, strict=True)]
        )

    without = accuracy("without")
    assert without > 0.75
    assert accuracy("with", background=case / "bg") >= without - 0.03


def test_background_teaches_it_to_pass_over_what_that_holds(keywords, tmp_path):
    speech = sorted(DEMO.rglob("*.opus"))
    backwards = [read_samples(Source(path), RATE)[::-1] for path in speech]
    write_audio(tmp_path / "background.wav", np.concatenate(backwards[::2]))

    def alarms(name, **options):
        model = trained(keywords.corpus, tmp_path / name, false_alarms=500, **options).model
        return len(model.classify(np.concatenate(backwards[1::2]), RATE).segments)

    assert alarms("with", background=tmp_path / "background.wav") < 0.7 * alarms("without")


def test_keywords_in_the_background_are_still_found(keywords, tmp_path):
    for phrase, takes in keywords.unheard.items():
        copied(takes[:3], tmp_path / "television", lambda path, phrase=phrase: phrase)
    model = trained(keywords.corpus, tmp_path / "run", background=tmp_path / "television").model
    later = [take for takes in keywords.unheard.values() for take in takes[3:]]

    def found(own):
        return sum(bool(p.segments) for p in own.classify_files(later, find=True))

    assert found(model) >= found(keywords.result.model) - 1 > 0.7 * len(later)


def test_near_misses_among_the_unknown_clips_are_passed_over(keywords, tmp_path):
    def begun_backwards(path):
        samples = read_samples(Source(path), RATE)
        energy = np.cumsum(samples**2)
        cut = np.searchsorted(energy, 0.3 * energy[-1])
        return np.r_[samples[:cut][::-1], samples[cut:]]

    corpus = shutil.copytree(keywords.corpus, tmp_path / "corpus")
    for path in sorted(corpus.glob("smart-mirror/*")):
        write_audio(corpus / "_unknown_" / f"{path.stem}.wav", begun_backwards(path))
    taught, plain = trained(corpus, tmp_path / "run").model, keywords.result.model
    takes = keywords.unheard["smart-mirror"]

    def found(model, change):
        return sum(bool(model.classify(change(t), RATE, find=True).segments) for t in takes)

    assert found(taught, begun_backwards) < 0.5 * found(plain, begun_backwards)
    assert found(taught, lambda path: read_samples(Source(path), RATE)) >= 0.8 * len(takes)


def test_many_clips_get_a_hidden_layer_that_names_them_better(tmp_path):
    words = ("go", "no", "down")
    clips = read_corpus(shared("speech-commands"), CorpusSettings())
    for u in clips.split("train") + clips.split("dev"):
        if u.segments[0].label in words:
            split = "test" if u.split == "dev" else "train"
            copied([u.source.path], tmp_path / "corpus" / split, lambda path: path.parent.name)
    default = trained(tmp_path / "corpus", tmp_path / "default")
    closed = trained(tmp_path / "corpus", tmp_path / "closed", overrides={"model.readout": "ridge"})
    assert (default.descent, closed.descent) == ("minibatch AdamW", "none, closed-form detectors")
    assert default.accuracy > closed.accuracy > 75
    assert default.search.minutes == pytest.approx(closed.search.minutes / 2, rel=0.02)

    model = dsn_speech.load(default.folder)
    takes = sorted(tmp_path.glob("corpus/test/*/*"))[::8]
    samples = np.concatenate([read_samples(Source(take), RATE) for take in takes])
    searched = [(s.end, s.label) for s in model.classify(samples, RATE, find=True).segments]
    assert len(searched) > len(takes) / 2
    assert [(s.end, s.label) for s in model.stream(RATE).events([samples])] == searched


def test_likely_slips_are_named(keywords, tmp_path):
    *sentences, stray = sorted(DEMO.glob("train/*/*.opus"))[:4]
    copied(sentences, tmp_path / "c/train", lambda path: "Unknown")
    copied([*keywords.unheard["alexa"][:4], stray], tmp_path / "c/train", lambda path: "alexa")
    for split, take in zip(("dev", "test"), keywords.unheard["alexa"][4:], strict=False):
        copied([take], tmp_path / "c" / split, lambda path: "alexa")
    only_clips = {"augment.copies": 0}
    notes = trained(tmp_path / "c", tmp_path / "run", classes="words", overrides=only_clips).notes
    for part in ("'Unknown' is taken for a keyword", "'Unknown' lasts", f"alexa/{stray.stem}"):
        assert any(part in note for note in notes)
    assert not any("Check them" in note for note in keywords.result.notes)


@pytest.mark.parametrize(
    ("name", "files", "class_of", "are_words"),
    [
        ("fsdd", "recordings/*_[01].wav", lambda path: path.name[0], True),
        ("fsdd", "recordings/*_[01].wav", lambda path: path.name.split("_")[1], False),
        ("emodb", "train/*/*.opus", lambda path: path.name[5], False),
        ("esc10", "*/4-*.opus", lambda path: path.parent.name, False),
        ("speech-commands", "o[nf]*/[01]*.opus", lambda path: path.parent.name, True),
    ],
    ids=["digits", "speakers", "emotions", "sounds", "on and off"],
)
def test_words_are_told_from_other_classes(name, files, class_of, are_words, tmp_path):
    corpus = read_corpus(copied(shared(name).glob(files), tmp_path, class_of), CorpusSettings())
    assert sample_classes(corpus).sounds_like_words == are_words


def test_speakers_are_not_rejected_and_the_choice_can_be_overridden(cli, tmp_path):
    recordings = shared("fsdd") / "recordings"
    copied(recordings.glob("*_[gjl]*_[01].wav"), tmp_path / "voices", lambda p: p.name[2:5])
    words = ["train", "voices", "--encoder", "none"]
    assert "speakers, emotions or sounds, so" in cli(*words, "--out", "m").out
    others = sorted(recordings.glob("*_[gjl]*_[23].wav"))
    labels = [own.label for own in dsn_speech.load(tmp_path / "m").classify_files(others)]
    assert None not in labels
    assert np.mean([label == p.name[2:5] for label, p in zip(labels, others, strict=True)]) > 0.9
    assert "taken for words" in cli(*words, "--classes", "words", "--out", "w").out


def test_false_alarms_is_refused_where_nothing_would_measure_them(cli, keywords):
    words = ["train", keywords.corpus, "--encoder", "none", "--false-alarms"]
    assert "Drop --false-alarms" in cli(*words, 2, *sets(*SMALL), status=1).err
    assert "Drop --false-alarms" in cli(*words, 2, "--classes", "other", status=1).err
    for number in ("0", "-1", "nan", "5000"):
        assert "Give over 0" in cli(*words, number, status=1).err


def test_detectors_need_their_own_front_end(keywords, phones, tmp_path):
    with pytest.raises(DsnError, match=r"needs labels\.states = 1"):
        trained(keywords.corpus, tmp_path / "a", overrides={"model.fit": "detectors"})
    with pytest.raises(DsnError, match="is for a recipe of keywords"):
        trained(phones.corpus, tmp_path / "b", base="none", overrides={"model.fit": "detectors"})
