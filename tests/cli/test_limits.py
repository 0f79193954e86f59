"""Input past a limit is refused by a process that has too little memory and time to try it."""

import struct
import subprocess
import sys

import numpy as np
import pytest
from support import write_audio

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="caps memory with Linux's RLIMIT_DATA"
)
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from dsn_speech.cli import main
main()
"""


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("limits")
    size = 30 * 3600 * 16000
    header = struct.pack(
        "<4sI8sIHHIIHH4sI",
        b"RIFF",
        size + 36,
        b"WAVEfmt ",
        16,
        1,
        1,
        16000,
        16000,
        1,
        8,
        b"data",
        size,
    )
    sparse(root / "30-hours.wav", size + 44, header)
    sparse(root / "huge.safetensors", 5 << 30)
    sparse(root / "huge.toml", 5 << 30)
    for name in ("labels", "classes"):
        write_audio(root / name / "a.wav", np.zeros(160 * 2001))
    sparse(root / "labels/a.TextGrid", 5 << 30)
    (root / "classes/a.phn").write_text(
        "".join(f"{160 * n} {160 * n + 160} w{n}\n" for n in range(2001))
    )
    return root


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("classify 30-hours.wav", "limit of 12 hours"),
        ("classify labels/a.wav --model huge.safetensors", "limit of 4 GB"),
        ("run huge.toml", "limit of 1 MB"),
        ("train labels", "limit of 256 MB"),
        ("train classes", "limit of 2000"),
        ("run demo --set model.width=65536 --set model.blocks=30", "Lower model.width"),
    ],
)
def test_the_refusal_is_quick_and_small(folder, words, message):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *words.split()], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
