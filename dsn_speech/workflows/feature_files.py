"""`save_features`: features and targets as files, for use outside this package."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import (
    require_folder,
    require_new,
    require_outside,
    sweep,
    with_ending,
    write_matrix,
    write_npz,
    write_text,
)
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Segment, Utterance
from dsn_speech.core.settings import FeatureSettings, Recipe
from dsn_speech.corpora.folders import split_named
from dsn_speech.corpora.reading import read_recordings
from dsn_speech.formats.columns import write_phn
from dsn_speech.formats.ledger import Ledger
from dsn_speech.formats.text import name_key, read_text
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.tasks.dataset import front_end_for
from dsn_speech.tasks.registry import load_model
from dsn_speech.workflows.features import feature_arrays, recipe_for_features
from dsn_speech.workflows.options import Place, as_path, corpus_settings, with_keywords_checked
from dsn_speech.workflows.progress_bar import reporter
from dsn_speech.workflows.recipes import Overrides

# In an exported corpus: the feature settings that made it.
_FRONT_END = ".front-end"


@dataclass(frozen=True)
class SavedFeatures:
    path: Path
    utterances: int
    frames: int
    values: int


@with_keywords_checked
def save_features(
    path: Place,
    out: Place,
    recipe: Place | None = None,
    *,
    overrides: Overrides | None = None,
    splice: bool = False,
    tier: str = "",
    map: Place | None = None,
    empty: str = "auto",
    pattern: str = "",
    channel: int | None = None,
    encoding: str = "",
    overwrite: bool = False,
    progress: bool | Progress = True,
) -> SavedFeatures:
    """Write what `extract_features` gives, whose arguments it shares.

    Args:
        out: A .npz file for all the arrays, or a .npy file for X alone. Or a folder, for a .npy
            and a .phn file of each whole utterance, which `run` reads back as a corpus.
        overwrite: Replace what is already there.
    """
    options = corpus_settings(
        tier=tier, map=map, empty=empty, pattern=pattern, channel=channel, encoding=encoding
    )
    chosen = recipe_for_features(recipe, overrides, options)
    place = as_path(path, "path")
    target = as_path(out, "out")
    require_outside(target, place)
    with reporter(progress) as report:
        if target.suffix.lower() not in (".npz", ".npy"):
            if splice:
                raise DsnError("`splice` writes one file. End `out` in .npz.")
            return _export_corpus(place, chosen, target, report, overwrite=overwrite)
        require_new(target, overwrite=overwrite)
        arrays = feature_arrays(place, chosen, report, splice=splice)
    sweep(target.parent)
    if target.suffix.lower() == ".npy":
        write_matrix(target, arrays.X, overwrite=overwrite)
    else:
        write_npz(target, vars(arrays), overwrite=overwrite)
    return SavedFeatures(target, len(arrays.lengths), *arrays.X.shape)


def _export_corpus(
    place: Path, recipe: Recipe, out: Path, progress: Progress, *, overwrite: bool
) -> SavedFeatures:
    require_folder(out)
    base = load_model(recipe.base) if recipe.base else None
    front_end = front_end_for(recipe, base, progress)
    corpus = read_recordings(place, recipe.corpus, front_end.medium)
    corpus.raise_first_problem()
    for remark in corpus.findings.remarks():
        progress.say(remark)
    # Both files of a pair must get the same name, so it is chosen for the one ending.
    matrices = [with_ending(stem, ".npy") for stem in _distinct_stems(corpus.utterances, out)]
    ledger = Ledger()
    for path in matrices:
        ledger.require_replaceable(path.with_suffix(".phn"), overwrite=overwrite)
        require_new(path, overwrite=overwrite)
    _require_one_front_end(out, matrices, front_end.portable_settings, progress)
    features = compute_features(corpus.utterances, front_end, progress=progress)
    for folder in {path.parent for path in matrices}:
        sweep(folder)
    for example, path, rows in zip(features.examples, matrices, features.by_example(), strict=True):
        write_matrix(path, rows.float().numpy(), overwrite=overwrite)
        offset = example.first * features.hop
        segments = [
            Segment(max(s.start - offset, 0), s.end - offset, s.label)
            for s in example.utterance.segments
        ]
        if segments:
            text = write_phn(segments, front_end.portable_settings.sample_rate, marked=True)
            ledger.write(path.with_suffix(".phn"), text, overwrite=overwrite)
    write_text(out / _FRONT_END, repr(front_end.portable_settings))
    return SavedFeatures(out, len(matrices), *features.rows.shape)


def _require_one_front_end(
    out: Path, matrices: Sequence[Path], features: FeatureSettings, progress: Progress
) -> None:
    """Training reads all the arrays in a folder, so those that stay must be like the new ones."""
    if not (staying := sorted(set(out.rglob("*.npy")) - set(matrices))):
        return
    some = f"{len(staying)} other arrays, such as {staying[0].relative_to(out)}"
    if (out / _FRONT_END).is_file() and read_text(out / _FRONT_END).strip() != repr(features):
        raise DsnError(
            f"holds {some}, from other feature settings. Give another `out`, or delete them.", out
        )
    progress.say(f"{out} keeps {some}, which training will read too")


def _distinct_stems(utterances: Sequence[Utterance], out: Path) -> list[Path]:
    stems: dict[str, Path] = {}
    for utterance in utterances:
        stem = _exported_name(utterance, out)
        while name_key(str(stem)) in stems:
            stem = Path(f"{stem}-{len(stems)}")
        stems[name_key(str(stem))] = stem
    return list(stems.values())


def _exported_name(utterance: Utterance, out: Path) -> Path:
    split = utterance.split
    speaker = utterance.speaker
    *folders, name = utterance.id.split("/")
    if speaker and name_key(speaker) not in map(name_key, folders):
        folders = [split, speaker, *(f for f in folders if not split or split_named(f) != split)]
        name = name.removeprefix(f"{speaker}_")
    # Ids and speakers can come from a table, and must not lead out of the folder.
    parts = [p.translate(str.maketrans("/\\:", "___")).lstrip(".") for p in (*folders, name)]
    return out.joinpath(*parts[:-1], parts[-1] or "_")
