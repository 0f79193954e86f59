import unicodedata

import pytest

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.formats.columns import is_audacity, read_audacity, read_phn
from dsn_speech.formats.htk import read_lab
from dsn_speech.formats.kaldi import read_wav_scp
from dsn_speech.formats.tables import read_label_map, read_manifest, write_csv

EXPECTED = [Segment(0, 0.5, "S"), Segment(0.5, 1.25, "ã")]
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank rows": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "title": lambda text: ("My labels 2\n\n" + text).encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "labels").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return tmp_path / "labels"

    return save


def phn(path):
    return read_phn(path, 16000)


def manifest(path):
    return [Segment(row.start, row.end, row.label) for row in read_manifest(path)]


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize(
    ("reader", "text"),
    [
        (phn, "0 8000 S\n8000 20000 ã\n"),
        (phn, "start\tend\tphone\n0\t8000.0\tS\n8e3\t20000\tã\n"),
        (phn, "0,8000,S\n8000,20000,ã\n"),
        (read_audacity, "0,0\t0,5\tS\n\\\t100,0\t200,0\n0,5\t1,25\tã\n"),
        (read_audacity, '0;0,5;"S"\n0,5;1,25;ã\n;;\n'),
        (read_lab, "0 5000000 S -12.5 word\n5000000 12500000 ã\n"),
        (read_lab, "0.0 0.5 S\n0.5 1.25 ã\n"),
        (read_lab, "#\n0,5 125 S\n1.25 125 ã\n"),
        (manifest, "path,label,start,end\na.wav,S,,0.5\nb.wav,ã,0.5,1.25\n"),
        (manifest, "END; Start ;File;Label;note\n0,5;0;a.wav;S;x, y\n;;;;\n1,25;0,5;b.wav;ã\n"),
    ],
)
def test_the_result_is_that_of_the_clean_file(saved, reader, text, way):
    assert reader(saved(SAVED[way](text))) == EXPECTED


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (phn, "0 8000 a\n8000 b\n", ":2: 'b' is not a whole number"),
        (phn, "x 8000 a\n", ":1: 'x' is not a whole number"),
        (phn, "0 8000\n", ":1: .*label is missing"),
        (phn, "0 16.000 a\n", ":1: '16.000' is not a whole number"),
        (phn, "0 0.5 a\n", ":1: '0.5' is not a whole number"),
        (read_audacity, "0\t1,234.5\ta\n", ":1: '1,234.5' is not a time"),
        (read_audacity, "0\tnan\ta\n", ":1: 'nan' is not a time"),
        (read_audacity, "0\t1 200,5\ta\n", ":1: '1 200,5' is not a time"),
        (read_audacity, "#REF!\t1\ta\n1\t2\tb\n", ":1: '#REF!' is not a time"),
        (read_lab, "just a transcript\n", ":1: has no line of the form"),
        (manifest, "path,label,end\na.wav,x,1,5\n", ":2: has 4 cells under 3 headings"),
        (manifest, "a.wav,x\n", "no header row"),
        (read_label_map, "a b\na c\n", ":2: maps 'a' a second time"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(saved, reader, text, message):
    with pytest.raises(DsnError, match=message):
        reader(saved(text))


def test_a_speaker_typed_in_two_cases_is_one_speaker(saved):
    assert [
        row.speaker for row in read_manifest(saved("path,label,speaker\na,x,Ben\nb,x,ben\n"))
    ] == ["ben", "ben"]


def test_a_transcript_is_not_taken_for_audacity_labels():
    assert not is_audacity("0 46797 She had 2 suits.\n")


@pytest.mark.parametrize(
    "text", ["ax ah\nq\n", "from,to\nax,ah\nq,\n", "# my own map\nax\tah\r\nq\r\n"]
)
def test_label_maps(saved, text):
    assert read_label_map(saved(text)) == {"ax": "ah", "q": ""}


def test_sph2pipe_is_read_directly_and_other_pipes_never_run(saved, tmp_path):
    source = read_wav_scp(saved("u /opt/sph2pipe -f wav -p -c 2 a/b.sph |\n"))["u"]
    assert (source.path, source.channel) == (tmp_path / "a/b.sph", 1)
    for pipe in (f"touch {tmp_path}/ran |", "sph2pipe -f wav a.sph | sox - -t wav - |"):
        with pytest.raises(DsnError, match="never run"):
            read_wav_scp(saved(f"u {pipe}\n"))
    assert not (tmp_path / "ran").exists()


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.phn").open("wb") as file:
        file.truncate(1 << 30)
    with pytest.raises(DsnError, match="over the limit"):
        phn(tmp_path / "huge.phn")


def test_formulas_stay_text_in_csv():
    assert write_csv([["=1+1", "@", "a", -1.5]]) == "'=1+1,'@,a,-1.5\n"
