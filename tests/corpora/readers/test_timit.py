import shutil
from itertools import product

import numpy as np
import pytest
from support import shared, write_audio

from dsn_speech.core.phone_sets import TIMIT, TIMIT_FOLD, english_phones, is_sampa, to_cmu
from dsn_speech.core.records import Segment
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.readers.timit import CORE_SPEAKERS, DEV_SPEAKERS
from dsn_speech.corpora.reading import read_corpus


def read(root):
    return read_corpus(root, CorpusSettings(layout="timit"))


def contents(corpus):
    return [(u.id, u.speaker, u.end, u.segments) for u in corpus.utterances]


def test_61_phones_fold_to_39_classes():
    assert len(TIMIT) == 61
    assert len({TIMIT_FOLD.get(phone, phone) for phone in TIMIT} - {""}) == 39
    assert (len(DEV_SPEAKERS), len(CORE_SPEAKERS), DEV_SPEAKERS & CORE_SPEAKERS) == (50, 24, set())


def test_timit_and_aligner_labels_become_cmu_phones():
    labels = "h# pau tcl ch ix q kcl s dcl d axr dx sp AH0 spn".split()  # noqa: SIM905
    mapped = to_cmu([Segment(n, n + 1, label) for n, label in enumerate(labels)])
    assert (
        " ".join(f"{s.label}{s.end}" for s in mapped)
        == "sil2 ch4 ih6 k7 s8 d10 er11 t12 sil13 ah14 sil15"
    )


def test_english_labels_are_recognised_in_ipa_but_not_in_sampa():
    ipa = ["ð", "ə", "j", "ŋ", "iː", "sil"]
    assert list(english_phones(ipa).values()) == ["dh", "ah", "y", "ng", "iy", "sil"]
    assert is_sampa(["D", "@", "j", "N", "i:", "sil"])
    assert not is_sampa([*ipa, "S"])
    assert not is_sampa(["DH", "AH0", "N", "n", "iy", "sil"])


def test_the_sample_is_split_by_speaker_and_said_not_to_be_full():
    corpus = read(shared("timit-sample"))
    corpus = corpus.with_splits(CorpusSettings(), 1.0)
    assert len(corpus.utterances) == 96
    assert corpus.speaker_rule("test") == corpus.speaker_rule("dev") == "unseen speakers"
    assert "not the full TIMIT" in corpus.findings.notes[0]


def test_a_relabelled_copy_keeps_its_labels_and_its_own_sets(tmp_path):
    sets = {"fabc0": "train", "mabc0": "train", "fdef0": "dev", "mdef0": "test"}
    rng = np.random.default_rng(0)
    for (speaker, split), name in product(sets.items(), ["sa1", "sx1"]):
        wav = write_audio(tmp_path / split / speaker / f"{name}.wav", rng.normal(0, 0.1, 1600))
        wav.with_suffix(".phn").write_text("0 800 sil\n800 1600 ao\n")
    corpus = read_corpus(tmp_path, CorpusSettings())
    corpus.raise_first_problem()
    assert {u.id: u.split for u in corpus.utterances} == {f"{s}_sx1": sets[s] for s in sets}
    assert (corpus.label_counts(), corpus.fold) == ({"sil": 4, "ao": 4}, {})


@pytest.mark.parametrize("layout", ["upper", "lower", "kaggle"])
def test_every_layout_gives_the_same_utterances(tmp_path, layout):
    sample = shared("timit-sample")
    for wav in sample.glob("*/*.wav"):
        name = f"train/{wav.parent.name.replace('-', '/')}/{wav.stem}"
        stem = (
            tmp_path
            / {
                "upper": f"TIMIT/{name.upper()}",
                "lower": f"timit/{name}",
                "kaggle": f"data/{name.upper()}",
            }[layout]
        )
        stem.parent.mkdir(parents=True, exist_ok=True)
        case = str.lower if layout == "lower" else str.upper
        sphere = wav.with_suffix(".sph")
        stem.with_suffix(case(".wav")).symlink_to(sphere if sphere.exists() else wav)
        stem.with_suffix(case(".phn")).write_text(case(wav.with_suffix(".phn").read_text()))
        stem.with_suffix(case(".txt")).symlink_to(wav.with_suffix(".txt"))
        for junk in (".DS_Store", f"._{stem.name}.WAV"):
            stem.with_name(junk).write_text("junk")
        if layout == "kaggle":
            stem.with_suffix(".WAV.wav").symlink_to(wav)
            (tmp_path / "train_data.csv").write_text("index,filename\n,\n")
    found = read_corpus(tmp_path, CorpusSettings())
    assert (found.layout, found.findings.problems) == ("TIMIT", ())
    assert contents(found) == contents(read(sample))


def test_a_tree_of_630_speakers_gives_the_standard_sets(tmp_path):
    others = [f"mx{a}{b}9" for a, b in product("abcdefghijklmnopqrstuvwxyz", repeat=2)]
    groups = [
        ("TRAIN", others[:462], 3696),
        ("TEST", others[462:556], 752),
        ("TEST", DEV_SPEAKERS, 15057),
        ("TEST", CORE_SPEAKERS, 7215),
    ]
    sphere = write_audio(tmp_path / "model.sph", np.zeros(1280), format="NIST").read_bytes()
    sentences = ["SA1", "SA2", "SI1", "SI2", "SI3", "SX1", "SX2", "SX3", "SX4", "SX5"]
    noise = np.random.default_rng(0)  # So that no recording is a copy of another.
    for split, speakers, tokens in groups:
        shares = iter(map(len, np.array_split(range(tokens), 8 * len(speakers))))
        for speaker, name in product(speakers, sentences):
            stem = tmp_path / "TIMIT" / split / "DR1" / speaker.upper() / name
            stem.parent.mkdir(parents=True, exist_ok=True)
            stem.with_suffix(".WAV").write_bytes(sphere[:-64] + noise.bytes(64))
            phones = ["q", *["aa"] * (1 if name.startswith("SA") else next(shares))]
            ends = [*range(0, 32 * len(phones), 32), 1280]
            stem.with_suffix(".PHN").write_text(
                "".join(f"{ends[n]} {ends[n + 1]} {p}\n" for n, p in enumerate(phones))
            )
    root = tmp_path / "TIMIT"
    corpus = read(root)
    corpus = corpus.with_splits(CorpusSettings(), 1.0)
    assert [len(corpus.split(name)) for name in ("train", "dev", "test")] == [3696, 400, 192]
    assert corpus.set_names["test"] == "TIMIT core test"

    shutil.rmtree(root / "TEST/DR1/MDAB0")
    (root / "TRAIN/DR1/MXAA9/SI1.PHN").write_text("0 320 aa\n320 1280 xx\n")
    corpus = read(root)
    assert "test has 23 speakers, not 24" in corpus.findings.notes[0]
    assert "SI1.PHN:2: 'xx' is not one of TIMIT's 61 phones" in str(corpus.findings.problems[0])
