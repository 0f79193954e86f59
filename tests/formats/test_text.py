import pytest

from dsn_speech.core.errors import DsnError
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.formats.tables import read_label_map, read_manifest
from dsn_speech.formats.text import read_text
from dsn_speech.workflows.recipes import load_recipe

OLD = {
    "cp1252": "ã é",
    "cp1251": "а ш ы",
    "mac_roman": "é ü ñ",
    "shift_jis": "あ ん",
    "gbk": "啊 吧",
}


@pytest.mark.parametrize("encoding", OLD)
def test_an_old_encoding_is_refused_with_its_line_until_it_is_named(tmp_path, encoding):
    text = f"one\r\ntwo\r\n{OLD[encoding]}\r\n"
    (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
    with pytest.raises(DsnError, match=r"a\.txt:3: is not UTF-8 text.*`encoding`"):
        read_text(path)
    assert read_text(path, encoding) == text.replace("\r", "")


@pytest.mark.parametrize("unicode", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_named_encoding_leaves_unicode_files_right(tmp_path, unicode):
    (tmp_path / "a").write_bytes("ʃ а".encode(unicode))
    assert read_text(tmp_path / "a", "cp1251") == "ʃ а"


def test_utf16_without_a_mark_must_be_named(tmp_path):
    (tmp_path / "a").write_bytes("0 1 a".encode("utf-16-le"))
    with pytest.raises(DsnError, match="encoding='utf-16-le'"):
        read_text(tmp_path / "a")
    assert read_text(tmp_path / "a", "utf-16-le") == "0 1 a"


@pytest.mark.parametrize("name", ["cyrillic-ish", "hex", "rot13"])
def test_what_is_no_text_encoding_is_refused(name):
    with pytest.raises(DsnError, match="is not known"):
        CorpusSettings(encoding=name)


def test_a_recipe_must_be_utf8(tmp_path):
    (tmp_path / "r.toml").write_bytes('seed = 1\nname = "é"'.encode("cp1252"))
    with pytest.raises(DsnError, match=r"r\.toml:2: is not UTF-8 text\. Save it as UTF-8\.$"):
        load_recipe(str(tmp_path / "r.toml"))


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize(
    "notes",
    [
        ['"left open', "b", "c", "d"],
        ['"left open', "b", 'closed here"', "d"],
        ['"Hello" she said', '5" disk', '"', "d"],
        ['"two\nlines"', '"a ""quoted"" word"', "c", "d"],
    ],
)
def test_a_stray_quote_swallows_no_row(tmp_path, separator, notes):
    rows = [["path", "label", "note"], *([f"{n}.wav", "yes", note] for n, note in enumerate(notes))]
    (tmp_path / "a").write_text("\n".join(map(separator.join, rows)))
    assert [row.path for row in read_manifest(tmp_path / "a")] == [f"{n}.wav" for n in range(4)]


def test_a_stray_quote_in_a_label_is_named_in_a_manifest_and_is_stress_in_a_map(tmp_path):
    (tmp_path / "a").write_text('path,label\n0.wav,yes\n1.wav,"no\n2.wav,no\n')
    with pytest.raises(DsnError, match=r"a:3: its label .* opens a quote"):
        read_manifest(tmp_path / "a")
    (tmp_path / "a").write_text('"a\ta\n"e\te\n')
    assert read_label_map(tmp_path / "a") == {'"a': "a", '"e': "e"}
