"""Labels mean what the tool that wrote them means."""

import unicodedata

import numpy as np
import pytest
from parselmouth.praat import call
from support import (
    RATE,
    clip_corpus,
    phone_corpus,
    read,
    sentence,
    shifted,
    speak,
    write_audio,
    write_grid,
    write_labels,
)

from dsn_speech.core import phone_sets
from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment, Source
from dsn_speech.corpora.reading import DEMO
from dsn_speech.formats import audio
from dsn_speech.formats.columns import read_phn

SAMPLES, TRUTH = sentence(np.random.default_rng(0))
END = TRUTH[-1].end
WORD = [Segment(0, END, "word")]


def times(segments):
    return [(round(s.start, 4), round(s.end, 4), s.label) for s in segments]


@pytest.mark.parametrize("start", [0.4, 60, -1])
def test_a_grid_as_long_as_its_audio_is_shifted_to_0(tmp_path, start):
    write_audio(tmp_path / "a.wav", SAMPLES)
    write_grid(tmp_path / "a.TextGrid", {"phones": shifted(TRUTH, start)}, END + start, start)
    corpus = read(tmp_path)
    assert times(corpus.utterances[0].segments) == times(TRUTH)
    assert "shifted to 0" in corpus.findings.remarks()[0]


def test_a_grid_of_part_of_its_audio_stays_and_one_outside_it_is_refused(tmp_path):
    write_audio(tmp_path / "a.wav", SAMPLES)
    write_grid(tmp_path / "a.TextGrid", {"phones": TRUTH[3:]}, END, TRUTH[3].start)
    assert times(read(tmp_path).utterances[0].segments) == times(TRUTH[3:])
    write_grid(tmp_path / "a.TextGrid", {"phones": [Segment(60, 61, "a")]}, 61, 60)
    assert "neither inside its" in str(read(tmp_path).findings.problems[0])


@pytest.mark.parametrize("pause", ["", "sil"])
@pytest.mark.parametrize("empty", ["auto", "silence"])
def test_each_speakers_tier_is_read_and_overlap_is_left_out(tmp_path, pause, empty):
    samples, s = speak(["a", "i", "S", "s", "ʊ", "a"], np.random.default_rng(0))
    end = s[-1].end
    tiers = {
        "anna - words": [Segment(0, end, "word")],
        "anna - phones": [*s[:3], Segment(s[2].end, end, pause)],
        "ben - phones": [
            Segment(0, s[2].middle, pause),
            Segment(s[2].middle, s[3].start, "x"),
            *s[3:],
        ],
    }
    write_grid(write_audio(tmp_path / "a.wav", samples).with_suffix(".TextGrid"), tiers, end)
    corpus = read(tmp_path, empty=empty)
    assert [(u.speaker, u.segments) for u in corpus.utterances] == [
        ("anna", tuple(s[:2])),
        ("ben", tuple(s[3:])),
    ]
    assert corpus.findings.remarks()[0].startswith("2 labels overlap another speaker's")


def test_speakers_in_their_own_channels_may_speak_at_once(tmp_path):
    loud = {"A": "a sil i sil sil a", "B": "sil a i i sil sil"}
    spoken = {
        name: speak(text.split() * 3, np.random.default_rng(0)) for name, text in loud.items()
    }
    length = min(len(samples) for samples, _ in spoken.values())
    write_audio(tmp_path / "a.wav", np.stack([spoken[k][0][:length] for k in "BA"], axis=1))
    tiers = {f"{name} - phones": segments for name, (_, segments) in spoken.items()}
    write_grid(tmp_path / "a.TextGrid", tiers, length / RATE)
    assert [(u.speaker, u.source.channel) for u in read(tmp_path).utterances] == [
        ("A", 1),
        ("B", 0),
    ]
    assert [u.speaker for u in read(tmp_path, channel=1).utterances] == ["B"]


@pytest.mark.parametrize("beside", [{"words": WORD}, {}], ids=["words elsewhere", "nowhere else"])
def test_one_grid_with_only_words_is_not_read_as_phones(tmp_path, beside):
    for name, tiers in (("a", beside | {"phones": TRUTH}), ("b", {"words": WORD})):
        write_grid(
            write_audio(tmp_path / f"{name}.wav", SAMPLES).with_suffix(".TextGrid"), tiers, END
        )
    assert "b.TextGrid: has only a 'words' tier" in str(read(tmp_path).findings.problems[0])


def test_phones_in_a_tier_of_another_name_are_read_with_a_note(tmp_path):
    for name in ("phones", "Mary"):
        wav = write_audio(tmp_path / f"{name}.wav", SAMPLES)
        write_grid(wav.with_suffix(".TextGrid"), {name: TRUTH}, END)
    corpus = read(tmp_path)
    assert (len(corpus.utterances), corpus.findings.problems) == (2, ())
    assert "tiers of 2 names: 'mary' in 1, 'phones' in 1" in corpus.findings.notes[0]


@pytest.mark.parametrize("name", ["ru_0009", "ru_0017", "ru_0032"])
@pytest.mark.parametrize("stretch", [2, 16000 / 11025])
def test_the_sound_tells_a_half_labelled_phn_from_one_at_half_the_rate(tmp_path, name, stretch):
    original = DEMO / f"test/nsh/{name}.opus"
    write_audio(tmp_path / "a.wav", audio.read_samples(Source(original), RATE))
    segments = read_phn(original.with_suffix(".phn"), RATE)
    end = round(segments[-1].end / stretch, 3)
    first = [Segment(s.start, min(s.end, end), s.label) for s in segments if s.start < end]
    write_labels(tmp_path / "a.phn", first)
    assert times(read(tmp_path, empty="ignore").utterances[0].segments) == times(first)
    write_labels(tmp_path / "a.phn", read_phn(original.with_suffix(".phn"), RATE * stretch))
    assert f"samples at {RATE / stretch:.0f} Hz" in str(read(tmp_path).findings.problems[0])


@pytest.mark.parametrize(
    ("labels", "are_sentences"),
    [
        (["she had your dark suit", "yes"], True),
        (["good morning", "thank you"], True),
        (["今天天气很好啊", "我们走吧"], True),
        (["dog barking", "dog barking", "dog barking"], False),
        (["speech", "applause"], False),
    ],
)
def test_sentences_are_not_taken_for_phones(tmp_path, labels, are_sentences):
    write_audio(tmp_path / "a.wav", np.resize(SAMPLES, 6 * RATE))
    write_labels(tmp_path / "a.txt", [Segment(2 * n, 2 * n + 2, k) for n, k in enumerate(labels)])
    corpus = read(tmp_path, transcripts="auto" if "好" not in labels[0] else "letters")
    assert [u.text for u in corpus.utterances] == (labels if are_sentences else [""])


@pytest.mark.parametrize("name", ["up/up_p0_0.txt", "up/other.eaf", "up/up_p0_0.trs", "x.TextGrid"])
def test_folders_are_not_classes_while_annotations_lie_unread(tmp_path, name):
    (clip_corpus(tmp_path, each=3) / name).write_text("some words")
    with pytest.raises(DsnError, match=f"{name}: .*not taken for classes"):
        read(tmp_path)
    assert read(tmp_path, pattern="*").label_counts() == {"up": 3, "down": 3, "go": 3}


def test_every_file_that_is_not_read_is_counted(tmp_path):
    phone_corpus(tmp_path, speakers=1, each=1)
    for name in ("notes.pdf", "spk0/u0.txt"):
        (tmp_path / name).write_text("words")
    write_labels(tmp_path / "spk0/u0.lab", TRUTH)
    assert [remark.split(" (")[0] for remark in read(tmp_path).findings.remarks()] == [
        "2 other files, neither audio nor timed labels, were passed over",
        "1 label files were passed over, since their recordings have other labels",
    ]


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_names_match_whether_composed_or_not(tmp_path, stored, typed):
    on_disk, in_text = (unicodedata.normalize(form, "josé/año") for form in (stored, typed))
    wav = write_audio(tmp_path / f"{on_disk}.wav", SAMPLES)
    (tmp_path / "list.csv").write_text(f"path,label\n{in_text}.wav,x\n", encoding="utf-8")
    assert [u.source.path for u in read(tmp_path).utterances] == [wav]
    write_labels(wav.with_name(f"{in_text.split('/')[1]}.phn"), TRUTH)
    assert [(u.speaker, len(u.segments)) for u in read(tmp_path).utterances] == [("josé", 19)]


def test_our_trigraphs_are_praats():
    for trigraph in phone_sets._TRIGRAPHS:
        grid = call("Create TextGrid", 0, 1, "a", "")
        call(grid, "Set interval text", 1, 1, f"\\{trigraph}")
        call(grid, "Convert to Unicode")
        shown = call(grid, "Get label of interval", 1, 1)
        assert phone_sets.without_trigraphs(f"\\{trigraph}") == shown


def test_the_aligners_ipa_is_english():
    ipa = "tʰ aj ɔj ʉː ɫ̩ d̪ mʲ cʰ ɟ ç ɲ ɾ̃ ɚ ɒː \\sh AH0 ǂ"
    cmu = "t ay oy uw l d m k g hh n n er ao sh ah ǂ"
    assert list(phone_sets.english_phones(ipa.split()).values()) == cmu.split()
    assert phone_sets.english_phones(["ɒ", "ɔː"]) == {"ɒ": "aa", "ɔː": "ao"}
