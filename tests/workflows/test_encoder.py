"""Training on an encoder, and every use of such a model."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import soundfile
import soxr
from encoders import WIDTH, tiny_wav2vec
from huggingface_hub import constants
from kaldialign import edit_distance
from support import RATE, SMALL, SMALL_VALUES, WORDS, sentence, sets, word_clip

from dsn_speech import DsnError, evaluate, extract_features, load, run, train
from dsn_speech.core.progress import QUIET
from dsn_speech.corpora.reading import DEMO
from dsn_speech.frontends.encoder.hub import UnavailableError, encoder_folder
from dsn_speech.model.container import Packed, read_packed, write_packed

# As they are before the tests put the hub out of reach.
USERS_HUB = {name: getattr(constants, name) for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE")}
LONGER = SMALL_VALUES | {"model.epochs": 8}


@pytest.fixture(scope="module")
def trained(phones, whisper, tmp_path_factory):
    """Its encoder's folder is gone."""
    folder = tmp_path_factory.mktemp("on-encoder")
    encoder = shutil.copytree(whisper, folder / "my-encoder")
    overrides = LONGER | {"features.encoder_layers": 2}
    result = train(phones.corpus, folder / "run", encoder=encoder, overrides=overrides)
    shutil.rmtree(encoder)
    return result


def labels(prediction):
    return [s.label for s in prediction.segments]


def test_a_phone_model_learns_and_says_what_it_ran_on(trained, phones):
    assert trained.phone_error_rate < 10
    assert (trained.front_end, trained.base) == ("encoder my-encoder layer 2 with mfcc", "")
    scores = evaluate(phones.corpus, trained.folder)
    assert (scores.front_end, scores.metrics) == (trained.front_end, trained.metrics)
    assert scores.boundaries["within_20_ms"] > 90


def test_its_file_has_only_the_layers_that_it_uses_and_names_no_folder(trained):
    path = trained.folder / "model.safetensors"
    arrays = safetensors.numpy.load_file(path)
    layers = {name: own for name, own in arrays.items() if ".encoder.layers." in name}
    assert {name.split(".")[3] for name in layers} == {"0", "1"}
    assert {own.dtype for own in layers.values()} == {np.dtype("float16")}
    assert str(trained.folder.parent).encode() not in path.read_bytes()


def test_saving_it_changes_no_answer(trained):
    samples, segments = sentence(np.random.default_rng(9), words=80)
    loaded = load(trained.folder)
    np.testing.assert_array_equal(
        loaded.posteriors(samples, RATE), trained.model.posteriors(samples, RATE)
    )
    errors = edit_distance([s.label for s in segments], labels(loaded.classify(samples, RATE)))
    assert errors["total"] < 0.05 * len(segments)


def test_it_hears_nothing_in_a_long_pause(trained):
    rng = np.random.default_rng(9)
    samples, _ = sentence(rng)
    pause = rng.normal(0, 0.003, 40 * RATE).astype(np.float32)
    said = trained.model.classify(np.concatenate([samples, pause, samples]), RATE).segments
    start = len(samples) / RATE
    # The sentences end and begin with a quieter silence, which may stand apart from the pause.
    during = [s.label for s in said if s.end > start and s.start < start + 40]
    assert during in (["sil"], ["sil"] * 2, ["sil"] * 3)


def test_every_command_takes_it(cli, trained, phones, tmp_path):
    wav = next((phones.corpus / "test").rglob("*.wav"))
    model = ["--model", trained.folder]
    cli("classify", wav, *model, "--plot", "p.png", "--posteriors", "post")
    assert (tmp_path / "p.png").stat().st_size
    with np.load(tmp_path / "post" / f"{wav.stem}.npz") as saved:
        assert len(saved["posteriors"]) == round(soundfile.info(wav).duration / saved["hop"])
    phn = wav.with_suffix(".phn")
    aligned = json.loads(cli("align", wav, phn, *model, "--format", "json").out)["segments"]
    starts = [int(line.split()[0]) / RATE for line in phn.read_text("utf-8").splitlines()]
    assert [s["start"] for s in aligned] == pytest.approx(starts, abs=0.04)
    cli("classify", phones.corpus / "test", *model, "--fill", "--out", "filled")
    assert len(list((tmp_path / "filled").rglob("*.TextGrid"))) == 4
    assert trained.model.features(wav).shape[1] == WIDTH + 39
    stacked = cli("train", phones.corpus, "--from", trained.folder, *sets(*SMALL))
    assert trained.front_end in stacked.out


def test_none_rules_out_a_base_on_an_encoder(cli, trained, phones):
    words = ["train", phones.corpus, "--from", trained.folder, "--encoder", "none"]
    assert "is on an encoder, which --encoder none rules out" in cli(*words, status=1).err


def test_a_sweep_past_the_last_layer_trains_nothing(cli, whisper, phones):
    words = ["benchmark", "demo", "--data", phones.corpus, *sets(f"features.encoder={whisper}")]
    done = cli(*words, "--sweep", "features.encoder_layers=2,9", status=1)
    assert "has 3 layers" in done.err
    assert "training" not in done.err


def test_classifying_imports_neither_transformers_nor_the_hub(trained):
    script = (
        "import sys, numpy, dsn_speech; "
        "dsn_speech.load(sys.argv[1]).classify(numpy.sin(numpy.arange(8000.0)), 16000); "
        "print({'transformers', 'huggingface_hub', 'librosa'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, trained.folder]) == b"set()\n"


@pytest.mark.parametrize(
    "damage",
    [
        lambda arrays, about: arrays.pop("front_end.encoder.layers.1.fc1.bias"),
        lambda arrays, about: arrays.update({"front_end.encoder.conv1.bias": np.zeros(3)}),
        lambda arrays, about: arrays.update({"front_end.encoder.config.json": np.zeros(3)}),
        lambda arrays, about: about["front_end"].update(encoder_layers=[3]),
        lambda arrays, about: about["front_end"].update(encoder_layers=[]),
        lambda arrays, about: about["front_end"].update(encoder_mfcc=False),
        lambda arrays, about: about["front_end"].update(hop_ms=15),
    ],
)
def test_a_damaged_encoder_in_a_model_is_a_clear_error(trained, tmp_path, damage):
    arrays, about = read_packed(trained.folder / "model.safetensors")
    damage(arrays, about)
    write_packed(tmp_path / "model", Packed(arrays, about))
    with pytest.raises(DsnError, match="damaged"):
        load(tmp_path / "model")


def test_a_recipe_names_an_encoder_beside_it(whisper, phones, tmp_path):
    shutil.copytree(whisper, tmp_path / "own")
    (tmp_path / "r.toml").write_text('[features]\nencoder = "own"\nencoder_layers = [3, 1]\n')
    first = run(tmp_path / "r.toml", phones.corpus, tmp_path / "a", overrides=SMALL_VALUES)
    assert first.front_end == "encoder own layer 1+3 with mfcc"
    assert run(first.folder / "recipe.toml", phones.corpus, tmp_path / "b").metrics == first.metrics
    assert "pauses = 4\nrepeats = 4\n" in (first.folder / "recipe.toml").read_text("utf-8")
    arrays = extract_features(phones.corpus, tmp_path / "r.toml")
    assert (arrays.X.dtype, arrays.X.shape[1]) == (np.float32, 2 * WIDTH + 39)


def test_a_clip_model_names_words_and_finds_them(whisper, clips, tmp_path):
    model = train(clips.corpus, tmp_path / "run", encoder=whisper, overrides=LONGER).model
    rng = np.random.default_rng(9)
    spoken = [word_clip(word, rng) for word in WORDS]
    assert [model.classify(samples, RATE).label for samples in spoken] == list(WORDS)
    assert labels(model.classify(np.concatenate(spoken * 4), RATE, find=True)) == [*WORDS] * 4


def test_a_wav2vec_model_trains_and_needs_only_transformers(phones, tmp_path, monkeypatch):
    tiny_wav2vec(tmp_path / "encoder")
    result = train(phones.corpus, tmp_path / "run", encoder=tmp_path / "encoder", overrides=LONGER)
    shutil.rmtree(tmp_path / "encoder")
    assert evaluate(phones.corpus, result.folder).phone_error_rate == result.phone_error_rate < 10
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(DsnError, match=r'needs transformers.*"\.\[wav2vec\]"'):
        load(result.folder)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--from", "english"], "--from brings its own front end, so --encoder cannot"),
        (sets("base=english"), "--from brings its own front end"),
        (
            ["--encoder", "auto", "--from", "english", *sets("features.encoder=x")],
            "its own front",
        ),
        (["--encoder", "auto", *sets("features.kind=mfcc", "features.encoder=x")], "has no use"),
        (sets("features.encoder_layers=1,3"), "A list goes in brackets: [1,3]"),
        (["--encoder", "auto", "--from", "pickled"], "If it is an encoder, give it to"),
        (sets("features.mels=40"), "features.mels fixes the front end, so --encoder cannot"),
        (sets("features.kind=mfcc"), "features.kind fixes the front end"),
        (sets("features.encoder_layers=4"), "has 3 layers. Lower features.encoder_layers"),
        (["--encoder", "gone"], "neither a folder nor a name"),
        (["--encoder", "./gone/too"], "neither a folder nor a name"),
        (["--encoder", " "], "--encoder is empty"),
        (["--encoder", "."], "has no config.json"),
        (["--encoder", "pickled"], "has no model.safetensors. No other format is loaded"),
        (["--encoder", "none", *sets("features.kind=encoder")], "disagree on the encoder"),
    ],
)
def test_what_cannot_be_is_one_clear_error(cli, whisper, phones, tmp_path, words, message):
    pickled = shutil.copytree(whisper, tmp_path / "pickled")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    assert message in cli("train", phones.corpus, "--encoder", whisper, *words, status=1).err
    assert not (tmp_path / "runs").exists()


def test_whisper_tiny_beats_mfccs_on_real_speech_and_is_steady(tmp_path, monkeypatch):
    for name, value in USERS_HUB.items():
        monkeypatch.setattr(constants, name, value)
    try:
        encoder_folder("openai/whisper-tiny", QUIET)
    except UnavailableError as error:
        pytest.skip(str(error))
    exact = {"features.encoder_precision": "float32", "model.epochs": 6, "augment.copies": 0}
    result = train(DEMO, tmp_path / "encoder", encoder="whisper-tiny", overrides=exact)
    plain = train(DEMO, tmp_path / "mfcc", base="none", overrides={"augment.copies": 0})
    assert result.phone_error_rate < 0.75 * plain.phone_error_rate

    speech = [soundfile.read(path, dtype="float32") for path in sorted(DEMO.glob("test/*/*.opus"))]
    reference = [labels(result.model.classify(*own)) for own in speech]

    def changed(model, change=lambda samples, rate: (samples, rate)):
        said = [labels(model.classify(*change(*own))) for own in speech]
        edits = sum(edit_distance(*pair)["total"] for pair in zip(reference, said, strict=True))
        return edits / sum(map(len, reference))

    assert changed(result.model, lambda x, rate: (x / 30, rate)) < 0.01
    assert changed(result.model, lambda x, rate: (np.pad(x, 2 * rate), rate)) < 0.02
    assert changed(result.model, lambda x, rate: (soxr.resample(x, rate, 44100), 44100)) < 0.03
    samples, rate = speech[0]
    again = np.tile(np.pad(samples[: 2 * rate], (0, rate)), 5)
    said = [s for s in result.model.classify(again, rate).segments if s.label != "pau"]
    first, *others = np.bincount([int(s.middle / 3) for s in said], minlength=5)
    assert min(others) > 0.7 * first > 7
    for precision in ("bfloat16", "int8"):
        arrays, about = read_packed(result.folder / "model.safetensors")
        about["front_end"]["encoder_precision"] = precision
        write_packed(tmp_path / precision, Packed(arrays, about))
        assert changed(load(tmp_path / precision)) < 0.02
