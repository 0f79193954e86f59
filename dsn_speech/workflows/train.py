"""`train`: a run whose recipe is chosen to suit the corpus."""

from dataclasses import asdict, replace
from pathlib import Path

from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.settings import CorpusSettings, Recipe
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.frontends.kinds import medium_for
from dsn_speech.tasks.registry import TASKS
from dsn_speech.tasks.sizing import labelled_minutes
from dsn_speech.workflows.front_end_choice import FrontEndRequest, encoder_named
from dsn_speech.workflows.options import Place, as_path, corpus_settings, with_keywords_checked
from dsn_speech.workflows.progress_bar import reporter
from dsn_speech.workflows.recipes import Overrides, build_recipe, flattened
from dsn_speech.workflows.results import RunResult
from dsn_speech.workflows.run import run_recipe


@with_keywords_checked
def train(
    data: Place,
    out: Place | None = None,
    *,
    tier: str = "",
    map: Place | None = None,
    empty: str = "auto",
    pattern: str = "",
    transcripts: str = "auto",
    dictionary: Place | None = None,
    channel: int | None = None,
    encoding: str = "",
    encoder: Place = "auto",
    base: Place | None = None,
    classes: str = "auto",
    background: Place | None = None,
    false_alarms: float | None = None,
    overrides: Overrides | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool | Progress = True,
) -> RunResult:
    """Train on your own labelled recordings or clips, with no recipe.

    Args:
        data: A corpus's folder, or a CSV manifest.
        out: The folder to write. By default, a new one in runs/.
        tier, map, empty, pattern, transcripts, dictionary, channel, encoding: As for `check`.
        encoder: A pretrained encoder as the front end: a name on Hugging Face, a folder, or "none"
            for MFCCs. "auto" takes openai/whisper-base, and downloads it once, unless `base` or
            a features key in `overrides` fixes the front end.
        base: A model whose frozen blocks to stack on: a file, a run folder or "english". "none"
            starts from scratch. On MFCCs, the default is the English model where that helps.
        classes: For clips: "words", which are told from all other sound, or "other" for speakers,
            emotions or sounds. "auto" listens to the clips to choose.
        background: For clips, a folder of audio that holds none of the classes.
        false_alarms: For keywords, how many a search may raise in an hour.
        overrides: Other values for recipe keys, such as {"model.width": 256}.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        overwrite: Replace the results that are in `out`.
        progress: Whether to report on standard error.
    """
    options = corpus_settings(
        tier=tier,
        map=map,
        empty=empty,
        pattern=pattern,
        transcripts=transcripts,
        dictionary=dictionary,
        channel=channel,
        encoding=encoding,
        classes=classes,
        background=background,
        false_alarms=false_alarms,
    )
    place = as_path(data, "data")
    with reporter(progress) as report:
        recipe, corpus = choose_recipe(
            place, options, _base_named(base), overrides, encoder_named(encoder), report
        )
    return run_recipe(recipe, place, out, device, progress, overwrite=overwrite, corpus=corpus)


def choose_recipe(
    place: Path,
    options: CorpusSettings,
    base: str | None,
    overrides: Overrides | None = None,
    encoder: str = "auto",
    progress: Progress = QUIET,
) -> tuple[Recipe, Corpus]:
    """`base` is a model to stack on, "" for none, or None to leave the choice to the task."""
    changes = flattened(overrides)
    for_reading = {
        ".".join(keys): value
        for keys, value in changes.items()
        if keys[0] in ("corpus", "features")
    }
    asked = build_recipe({"corpus": asdict(options)}, for_reading)
    request = FrontEndRequest(
        encoder,
        str(changes["base",]) if ("base",) in changes else base,
        [keys[-1] for keys in changes if keys[0] == "features"],
        asked.features,
    )
    request.check()
    corpus = read_corpus(place, asked.corpus, medium_for(asked.features))
    corpus.raise_first_problem()
    features, notes = request.settle(progress)
    asked = replace(asked, features=features)
    values = {
        "name": place.stem if place.is_file() else place.resolve().name or "corpus",
        "description": f"Chosen by `train` for {labelled_minutes(corpus):.1f} labelled minutes.",
        "task": corpus.task,
        "corpus": asdict(asked.corpus),
        **TASKS[corpus.task].suggest_recipe(corpus, asked, base, [".".join(k) for k in changes]),
    }
    return build_recipe(values, overrides), corpus.noted(*notes)


def _base_named(base: Place | None) -> str | None:
    if base is None:
        return None
    words = {"": "", "none": "", "english": "english"}
    if isinstance(base, str) and base.lower() in words:
        return words[base.lower()]
    return str(as_path(base, "base"))
