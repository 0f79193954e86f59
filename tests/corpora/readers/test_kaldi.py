import numpy as np
import pytest
from support import RATE, read, write_audio

from dsn_speech.core.errors import DsnError
from dsn_speech.formats.kaldi import read_wav_scp


@pytest.fixture
def kaldi(tmp_path):
    write_audio(tmp_path / "a.flac", np.random.default_rng(0).normal(0, 0.1, (3 * RATE, 2)))

    def utterances(ctm, scp="r a.flac", **tables):
        for name, text in (tables | {"ctm": ctm, "wav.scp": scp}).items():
            (tmp_path / name).write_text(text.replace("; ", "\n"))
        corpus = read(tmp_path, empty="ignore")
        corpus.raise_first_problem()
        return [
            (u.source.start, u.source.channel, [(s.start, s.label) for s in u.segments])
            for u in corpus.utterances
        ]

    return utterances


def test_an_id_that_names_both_counts_from_wherever_its_times_do(kaldi):
    expected = [(1, None, [(0, "a"), (1, "b")])]
    assert kaldi("r 1 0 1 a; r 1 1 1 b", segments="r r 1 3") == expected
    assert kaldi("r 1 1 1 a; r 1 2 1 b", segments="r r 1 3") == expected


def test_channels_come_from_any_table(kaldi):
    assert kaldi("u 1 0 1 a", segments="u r 0 2 1") == [(0, 1, [(0, "a")])]
    assert kaldi(
        "f A 0 1 a; f B 0 1 b",
        scp="x a.flac; y a.flac",
        segments="u x 0 2; v y 0 2",
        reco2file_and_channel="x f A; y f B",
    ) == [(0, 0, [(0, "a")]), (0, 1, [(0, "b")])]


def test_a_segment_may_overshoot_by_half_a_second(kaldi):
    assert kaldi("u 1 0 1 a", segments="u r 0 3.4") == [(0, None, [(0, "a")])]
    with pytest.raises(DsnError, match=r"segments:1: runs from 0 s to 3\.6 s"):
        kaldi("u 1 0 1 a", segments="u r 0 3.6")


def test_numbers_and_word_positions_give_plain_phones(kaldi):
    table = {"phones.txt": "SIL 1; AH0_B 2; AH0_E 3"}
    assert kaldi("r 1 0 1 1; r 1 1 1 2; r 1 2 1 3", **table)[0][2] == [
        (0, "SIL"),
        (1, "AH0"),
        (2, "AH0"),
    ]
    assert kaldi("r 1 0 1 a; r 1 1 1 b; r 1 2 1 a_B")[0][2][2] == (2, "a_B")


@pytest.mark.parametrize(
    ("command", "channel"),
    [
        ("flac -c -d -s a.flac", None),
        ("/usr/bin/sox 'a.flac' -r 16000 -b 16 -t wav - remix 2", 1),
        ("ffmpeg -v 8 -i a.flac -f wav -acodec pcm_s16le -", None),
    ],
)
def test_a_pipe_that_only_converts_is_read_directly(kaldi, command, channel):
    assert kaldi("r 1 0 1 a", scp=f"r {command} |") == [(0, channel, [(0, "a")])]


@pytest.mark.parametrize("command", ["sox a.flac -t wav - speed 0.9", "ffmpeg -ss 1 -i a.flac -"])
def test_a_pipe_that_changes_the_times_is_refused(tmp_path, command):
    (tmp_path / "wav.scp").write_text(f"r {command} |")
    with pytest.raises(DsnError, match="never run"):
        read_wav_scp(tmp_path / "wav.scp")
