import pytest

from dsn_speech.core.errors import DsnError
from dsn_speech.formats.htk import read_lab


def read(tmp_path, *names, encoding=""):
    lines = (f"{n * 10**6} {(n + 1) * 10**6} {name}\n" for n, name in enumerate(names))
    (tmp_path / "a.lab").write_text("".join(lines), encoding="utf-8")
    return [(s.label, round(10 * s.duration)) for s in read_lab(tmp_path / "a.lab", encoding)]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["s2 -3.1 sil -9 SIL", "s3 -2", "s2 -2 s-ih+t -7 IT", "s4 -1"], [("sil", 2), ("ih", 2)]),
        (["a[2] -3 a -9 W", "a[3] -2", "a[2] -1 a -4", "a[4] -1"], [("a", 2), ("a", 2)]),
        (["a[2]", "a[3]", "a[2]", "b[2]"], [("a", 2), ("a", 1), ("b", 1)]),
        (["sil", "b+a", "b-a+t", "a-t"], [("sil", 1), ("b", 1), ("a", 1), ("t", 1)]),
        (["n+o", "n-o"], [("n", 1), ("o", 1)]),
        (["ax-h", "+NSN+", "s2"], [("ax-h", 1), ("+NSN+", 1), ("s2", 1)]),
        (
            [r"\312\203", r"\'em", "'a b' -1", '"a', "r\\"],
            [(k, 1) for k in ("ʃ", "'em", "a b", '"a', "r\\")],
        ),
        (["a", "b\n///\n0 5 c"], [("a", 1), ("b", 1)]),
    ],
)
def test_htks_spellings_give_plain_phones(tmp_path, names, expected):
    assert read(tmp_path, *names) == expected


def test_escaped_bytes_are_decoded_as_strictly_as_any(tmp_path):
    with pytest.raises(DsnError, match=r"a\.lab:2: is not UTF-8"):
        read(tmp_path, "a", r"\351")
    assert read(tmp_path, r"\351", encoding="cp1252") == [("é", 1)]
