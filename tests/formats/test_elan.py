import numpy as np
import pympi
import pytest
from support import RATE, read, write_audio

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.formats.elan import is_elan_export, read_eaf

EXPECTED = (Segment(0.5, 1.0, "9"), Segment(1.0, 1.25, '"a'))


@pytest.fixture
def folder(tmp_path):
    return write_audio(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.1, 3 * RATE)).parent


def labels(folder, **settings):
    corpus = read(folder, empty="ignore", **settings)
    corpus.raise_first_problem()
    return [u.segments for u in corpus.utterances]


def document(**tiers):
    eaf = pympi.Eaf()
    eaf.add_linguistic_type("gloss", "Symbolic_Association", timealignable=False)
    for name, segments in tiers.items():
        eaf.add_tier(name)
        for s in reversed(segments):
            eaf.add_annotation(name, round(1000 * s.start), round(1000 * s.end), s.label)
    return eaf


def test_an_eaf_gives_its_only_tier_or_a_dependent_one(folder):
    eaf = document(sampa=EXPECTED)
    eaf.to_file(folder / "a.eaf")
    assert labels(folder) == [EXPECTED]
    eaf.add_tier("IPA", ling="gloss", parent="sampa")
    eaf.add_ref_annotation("IPA", "sampa", 700, "œ")
    eaf.to_file(folder / "a.eaf")
    assert labels(folder, tier="ipa") == [(Segment(0.5, 1.0, "œ"),)]


def test_an_eafs_clock_may_start_inside_the_recording(folder):
    eaf = document(phones=EXPECTED)
    eaf.add_linked_file("a.wav", mimetype="audio/x-wav", time_origin=1000)
    eaf.to_file(folder / "a.eaf")
    assert [s.start for s in labels(folder)[0]] == [1.5, 2.0]


def test_a_subdivision_without_times_is_never_given_any(folder):
    eaf = document(words=EXPECTED)
    eaf.add_tier("phones", ling="gloss", parent="words")
    for label in "xy":
        eaf.add_ref_annotation("phones", "words", 700, label)
    eaf.to_file(folder / "a.eaf")
    with pytest.raises(DsnError, match="without times of its own"):
        labels(folder)


def test_participants_are_speakers(folder):
    eaf = document(anna_phones=EXPECTED, ben_phones=[Segment(2, 3, "b")])
    for name in ("anna", "ben"):
        eaf.tiers[f"{name}_phones"][2]["PARTICIPANT"] = name
    eaf.to_file(folder / "a.eaf")
    assert [u.speaker for u in read(folder).utterances] == ["anna", "ben"]


def test_a_cut_eaf_is_named_with_its_line(folder):
    (folder / "a.eaf").write_text("<ANNOTATION_DOCUMENT>\n<TIER>")
    with pytest.raises(DsnError, match=r"a\.eaf:2: is not whole XML"):
        read_eaf(folder / "a.eaf")


@pytest.mark.parametrize(
    "text",
    [
        "Begin Time - ss.msec|End Time - ss.msec|Duration - ss.msec|words|phones\n"
        '0.5|1.0|0.5|x|9\n1.0|1.25|0.25||"a\n',
        'Anfangszeit - msec|Endzeit - msec|phones|File\n500|1000|9|a.eaf\n1000|1250|"a|a.eaf\n',
        'Begin Time - msec|Duration - msec|phones\n500|500|9\n1000|250|"a\n',
        '"#file:///a.wav -- offset: 0, duration: 3"\n\n'
        "words||00:00:00.500|0.5|00:00:01.250|1.25|00:00:00.750|0.75|x\n"
        "phones||00:00:00.500|0.5|00:00:01.000|1.0|00:00:00.500|0.5|9\n"
        'phones||00:00:01.000|1.0|00:00:01.250|1.25|00:00:00.250|0.25|"a\n',
        'phones|anna|00:00:00.500|00:00:01.000|9\nphones|anna|00:00:01.000|00:00:01.250|"a\n',
        'phones|Begin Time - msec|End Time - msec\n9|500|1000\n"a|1000|1250\n',
        'phones|500|1000|500|9\nphones|1000|1250|250|"a\n',
        '0,5|1|0,5|9\n1|1,25|0,25|"a\n',
    ],
)
def test_the_tab_export_with_any_columns(folder, text):
    (folder / "a.txt").write_text(text.replace("|", "\t"))
    assert labels(folder) == [EXPECTED]


def test_a_first_row_with_a_bad_time_is_no_title(folder):
    (folder / "a.txt").write_text("phones\t\tn/a\t1.0\ta\nphones\t\t1.0\t1.5\tb\n")
    with pytest.raises(DsnError, match=r"a\.txt:1: 'n/a' is not a time"):
        labels(folder)


def test_a_duration_without_a_heading_is_never_read_as_an_end(folder):
    (folder / "a.txt").write_text("phones\t\t0.1\t0.4\ta\nphones\t\t0.5\t0.2\tb\n")
    with pytest.raises(DsnError, match=r"a\.txt:2: .* may be a duration"):
        labels(folder)


def test_times_in_video_frames_are_refused(folder):
    (folder / "a.txt").write_text("Begin Time - PAL\tEnd Time - PAL\tphones\n12\t25\ta\n")
    with pytest.raises(DsnError, match=r"a\.txt:2: has no begin and end times in seconds"):
        labels(folder)


@pytest.mark.parametrize("text", ["0.5\t1.0\t3\n", "0 46797 She had 2 suits.\n", "Count, 1, 2, go"])
def test_audacity_labels_and_transcripts_are_not_elans(text):
    assert not is_elan_export(text)


def test_an_unknown_further_column_is_never_part_of_the_label(folder):
    (folder / "a.txt").write_text("0.5\t1.0\ta\t0.93\n")
    with pytest.raises(DsnError, match=r"a\.txt:1: has more columns"):
        labels(folder)
