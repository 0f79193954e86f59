import contextlib
import unicodedata
from itertools import accumulate

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.formats import columns, elan, htk, kaldi, tables, textgrid
from dsn_speech.workflows.recipes import load_recipe

quick = settings(
    max_examples=120,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
words = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=5).map(
    lambda s: unicodedata.normalize("NFC", s)
)


@st.composite
def segments(draw, labels=words):
    items = draw(st.lists(st.tuples(st.integers(1, 9999), labels), min_size=1, max_size=6))
    times = [n / 8000 for n in accumulate((size for size, _ in items), initial=0)]
    return [Segment(times[i], times[i + 1], label) for i, (_, label) in enumerate(items)]


def as_grid(found):
    return textgrid.write_textgrid(
        textgrid.TextGrid(0, found[-1].end, (textgrid.interval_tier("t", found, 0, found[-1].end),))
    )


FORMATS = {
    "phn": (lambda s: columns.write_phn(s, 8000), lambda p: columns.read_phn(p, 8000)),
    "audacity": (columns.write_audacity, columns.read_audacity),
    "ctm": (lambda s: kaldi.write_ctm("r", s), lambda p: kaldi.read_ctm(p).get(("r", "1"))),
    "textgrid": (
        as_grid,
        lambda p: [s for t in textgrid.read_textgrid(p).tiers for s in t.segments],
    ),
}
PARSERS = [
    *(
        (write([Segment(0, 0.5, "a"), Segment(0.5, 2, "b")]), read)
        for write, read in FORMATS.values()
    ),
    ("0 100 a\n100 200 x^y-b+c=d[2]\n", htk.read_lab),
    ("0 100 s2 -1 a-b+c\n100 200 s3 -1\n200 300 s2 -1 \\303\\251\n", htk.read_lab),
    (
        "t\tp\t00:00:01.000\t1.0\t00:00:02.000\t2.0\ta\nt\tp\t00:00:02.000\t2.0\t00:00:03.000\t3.0\tb\n",
        elan.read_elan_export,
    ),
    ("Begin Time - msec\tEnd Time - msec\tt\n0\t5\ta\n", elan.read_elan_export),
    ("separator ;\n#\n0.5 1 a;b\n", htk.read_lab),
    ("u r 0 -1\nv r 1 2\n", kaldi.read_segments),
    ("u a.wav\nv sph2pipe -c 1 b |\n", kaldi.read_wav_scp),
    ('path;label;end\n"a.wav";x;1,5\n', tables.read_manifest),
    ("a,b\nc\n", tables.read_label_map),
    (
        'seed = 1\n[model]\npreset = "paper"\nwidth = [8, 9]\n[presets.dbn]\nlayers = 2\n',
        lambda p: load_recipe(str(p)),
    ),
]


@pytest.mark.parametrize("name", FORMATS)
@quick
@given(segments())
def test_labels_round_trip(tmp_path, name, original):
    write, read = FORMATS[name]
    (tmp_path / "file").write_bytes(write(original).encode())
    assert read(tmp_path / "file") == original


@quick
@given(segments(st.text('a"\n!=[<é 1', max_size=6)))
def test_textgrid_texts_survive_exactly(tmp_path, original):
    (tmp_path / "file").write_bytes(as_grid(original).encode())
    assert list(textgrid.read_textgrid(tmp_path / "file").tiers[0].segments) == original


junk = st.binary(max_size=3) | st.sampled_from(
    [b'"', b"\n", b"\t", b";", b",", b"-", b"1e999", b"9" * 400, b"[", b"#", b" ", b"=", b"."]
)


@pytest.mark.parametrize("number", range(len(PARSERS)))
@quick
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 4), junk), min_size=1, max_size=4))
def test_parsers_raise_only_our_own_errors(tmp_path, number, edits):
    text, read = PARSERS[number]
    data = text.encode()
    for place, removed, added in edits:
        at = int(place * len(data))
        data = data[:at] + added + data[at + removed :]
    (tmp_path / "file").write_bytes(data)
    with contextlib.suppress(DsnError):  # Any other exception fails the test.
        read(tmp_path / "file")
