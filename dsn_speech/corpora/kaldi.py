"""Kaldi data directories, with their timed labels in a CTM."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dsn_speech import audio
from dsn_speech.corpora.corpus import Corpus, split_and_folders
from dsn_speech.corpora.labels import checked
from dsn_speech.errors import DsnError
from dsn_speech.formats.kaldi import read_ctm, read_segments, read_table, read_wav_scp
from dsn_speech.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.records import Segment, Utterance


def data_directories(files: Sequence[Path]) -> list[Path]:
    """Folders with a wav.scp, but not the split2/1 copies that Kaldi makes inside them."""
    folders = [path.parent for path in files if path.name == "wav.scp"]
    return [folder for folder in folders if not set(folder.parents) & set(folders)]


def read_kaldi(corpus: Corpus, folder: Path) -> None:
    sources = read_wav_scp(folder / "wav.scp")
    spans: dict[str, tuple[int, str, float, float | None]] = {k: (0, k, 0.0, None) for k in sources}
    if (table := folder / "segments").exists():
        spans = read_segments(table)
    speakers = read_table(folder / "utt2spk") if (folder / "utt2spk").exists() else {}
    ctm = _ctm_in(folder)
    labels: dict[str, list[Segment]] = {}
    for (name, _), segments in read_ctm(ctm).items():
        if name in labels:
            raise DsnError(
                f"{name!r} is on two channels. Give each its own recording id.",
                ctm,
                segments[0].line,
            )
        if name not in spans and name not in sources:
            corpus.left_out["CTM ids without a recording were skipped"].append(name)
        labels[name] = segments
    split, _ = split_and_folders(ctm, corpus.root)
    for name, (line, recording, start, end) in sorted(spans.items()):
        with corpus.checking():
            if recording not in sources:
                raise DsnError(f"recording {recording!r} is not in wav.scp. Add it.", table, line)
            duration = audio.probe(sources[recording]).duration
            stop = duration if end is None else end
            if not 0 <= start < min(stop, duration) or stop > duration + LABEL_OVERRUN_SECONDS:
                cause = f"runs from {start:g} s to {stop:g} s of a {duration:g} s recording."
                raise DsnError(f"{cause} Fix the times.", table, line)
            source, length = (
                replace(sources[recording], start=start, end=end),
                min(stop, duration) - start,
            )
            # A CTM counts from the utterance's start, or from the recording's if it names that.
            own = labels[name] if name in labels and name != recording else None
            if own is None:
                own = labels.get(recording, [])
                own = _within(own, start, stop) if table.exists() else own
            speaker = speakers.get(name, (0, ""))[1]
            corpus.utterances.append(
                Utterance(
                    (folder.relative_to(corpus.root) / name).as_posix(),
                    source,
                    0.0,
                    length,
                    checked(own, length, ctm, corpus),
                    "" if speaker == name else speaker,  # Kaldi's way to say "unknown".
                    split,
                )
            )


def _ctm_in(folder: Path) -> Path:
    found = sorted(p for p in folder.iterdir() if p.name.lower().rpartition(".")[2] == "ctm")
    found = [path for path in found if "phon" in path.name.lower()] or found
    if len(found) != 1:
        raise DsnError(
            f"holds {len(found)} CTM files. Timed labels need exactly one, "
            "or one named phones.ctm.",
            folder,
        )
    return found[0]


def _within(segments: list[Segment], start: float, end: float) -> list[Segment]:
    first, last = (bisect_left(segments, time, key=lambda s: s.middle) for time in (start, end))
    return [
        replace(s, start=max(s.start, start) - start, end=min(s.end, end) - start)
        for s in segments[first:last]
    ]
