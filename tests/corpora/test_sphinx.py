import numpy as np
import soundfile
from support import shared, write_audio

from dsn_speech.corpora.sphinx import align_librispeech
from dsn_speech.formats.columns import read_phn
from dsn_speech.tasks.scoring import labels_at


def test_aligning_librispeech_gives_the_reference_corpuss_labels(tmp_path):
    source, chapter = (
        shared("librispeech-phones") / "dev/1188/1188-133604-0006",
        tmp_path / "in/1188/133604",
    )
    for name in (source.name, "1188-133604-0099"):
        write_audio(chapter / f"{name}.flac", soundfile.read(source.with_suffix(".ogg"))[0])
    words = source.with_suffix(".txt").read_text().split(maxsplit=2)[2].upper().strip()
    (chapter / "1188-133604.trans.txt").write_text(
        f"{source.name} {words}\n1188-133604-0099 ZZYXQ\n"
    )

    assert dict(align_librispeech(tmp_path / "in", tmp_path / "out")) == {
        source.name: True,
        "1188-133604-0099": False,
    }
    times = np.arange(0, 2.4, 0.01)
    ours, theirs = (
        labels_at(read_phn(p.with_suffix(".phn"), 16000), times)
        for p in (tmp_path / "out/1188" / source.name, source)
    )
    assert np.mean(np.array(ours) == theirs) > 0.9
