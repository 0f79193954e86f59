"""`run`: from a recipe and a corpus to a run folder."""

from pathlib import Path
from typing import Any

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import require_outside, write_json, write_text
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.runtime import Runtime, choose_runtime, join_ranks
from dsn_speech.core.settings import Recipe
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.model.file import validated
from dsn_speech.model.model import Model
from dsn_speech.tasks.registry import model_from_first, save_model
from dsn_speech.training.growth import Growth
from dsn_speech.workflows import run_folder
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.experiment import Experiment
from dsn_speech.workflows.options import (
    Place,
    corpus_settings,
    optional_path,
    with_keywords_checked,
)
from dsn_speech.workflows.progress_bar import reporter
from dsn_speech.workflows.recipes import (
    Overrides,
    data_folder,
    load_recipe,
    recipe_as_toml,
    with_corpus_options,
)
from dsn_speech.workflows.refit import fit_again, with_network
from dsn_speech.workflows.report.page import report_details, run_report
from dsn_speech.workflows.results import RunRecord, RunResult
from dsn_speech.workflows.saved_alignments import save_alignments
from dsn_speech.workflows.unfinished import load_growth, save_growth, share_growth


@with_keywords_checked
def run(
    recipe: Place,
    data: Place | None = None,
    out: Place | None = None,
    *,
    overrides: Overrides | None = None,
    tier: str = "",
    map: Place | None = None,
    empty: str = "auto",
    pattern: str = "",
    transcripts: str = "auto",
    dictionary: Place | None = None,
    channel: int | None = None,
    encoding: str = "",
    device: str = "auto",
    overwrite: bool = False,
    progress: bool | Progress = True,
) -> RunResult:
    """Train and score the model that a recipe describes.

    After an interruption, the same call resumes, and gives the same model.

    Args:
        recipe: A bundled recipe's name, such as "demo", or a TOML file.
        data: The corpus's folder, or a CSV manifest. "demo" has its own.
        out: The folder to write. By default, a new one in runs/.
        overrides: Other values for recipe keys, such as {"model.width": 256}.
        tier, map, empty, pattern, transcripts, dictionary, channel, encoding: As for `check`.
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
    )
    chosen = with_corpus_options(load_recipe(recipe, overrides), options)
    return run_recipe(chosen, data_folder(chosen, data), out, device, progress, overwrite=overwrite)


def run_recipe(
    recipe: Recipe,
    data: Path,
    out: Place | None,
    device: str,
    progress: bool | Progress,
    *,
    overwrite: bool,
    corpus: Corpus | None = None,
) -> RunResult:
    """Under torchrun, the first rank reports, scores and writes, and all return its result.

    Args:
        corpus: `data`, if that is already read.
    """
    folder = optional_path(out, "out")
    with join_ranks(choose_runtime(device, recipe.model.precision)) as runtime:
        if runtime.rank > 0:
            _follow(Experiment.set_up(recipe, data, runtime, QUIET, corpus))
            return _from_first(None, runtime)
        if folder:
            require_outside(folder, data)
            run_folder.require_no_results(folder, overwrite=overwrite)
        with reporter(progress) as report:
            experiment = Experiment.set_up(recipe, data, runtime, report, corpus)
            result = _lead(experiment, data, folder, overwrite=overwrite)
        return result if runtime.ranks == 1 else _from_first(result, runtime)


def _lead(experiment: Experiment, data: Path, out: Path | None, *, overwrite: bool) -> RunResult:
    fingerprint = experiment.fingerprint()
    folder = out or run_folder.default_folder(
        experiment.recipe.name, data, lambda f: overwrite or run_folder.is_free(f, fingerprint)
    )
    with run_folder.locked(folder):
        # Another run may have finished here while this one read its corpus.
        run_folder.require_no_results(folder, overwrite=overwrite)
        unfinished = folder / run_folder.UNFINISHED
        growth = load_growth(unfinished, experiment.frozen, fingerprint)
        if growth is None and not overwrite:
            raise DsnError(
                "holds an unfinished run of another recipe, corpus or version. "
                "Choose another `out`, or pass `overwrite=True` to start afresh.",
                folder,
            )
        growth = share_growth(growth or Growth(experiment.frozen), experiment.runtime)
        if growth.has_begun:
            experiment.progress.say(f"resuming {folder} {growth.place}")
        growth = experiment.train(growth, lambda done: save_growth(unfinished, done, fingerprint))
        outcome = experiment.conclude(growth)
        if refit := experiment.training.refit():
            outcome = with_network(outcome, refit, fit_again(experiment, refit, growth))
        model, test, record = outcome
        recipe = recipe_as_toml(experiment.recipe)
        page = run_report(record, report_details(test), recipe)
        save_model(model, folder / run_folder.MODEL)
        save_alignments(
            experiment.training.alignments(), folder / run_folder.ALIGNMENTS, experiment.progress
        )
        write_text(folder / run_folder.RECIPE, recipe)
        write_text(folder / run_folder.REPORT, page)
        write_json(folder / run_folder.RESULTS, record.as_dict())
        unfinished.unlink()
    return _result(record, folder, model, experiment.runtime)


def _follow(experiment: Experiment) -> None:
    """The steps of `_lead` in which every rank takes part, in the same order."""
    experiment.fingerprint()
    growth = experiment.train(share_growth(Growth(experiment.frozen), experiment.runtime))
    if refit := experiment.training.refit():
        fit_again(experiment, refit, growth)


def _from_first(result: RunResult | None, runtime: Runtime) -> RunResult:
    values, folder = runtime.from_first(result and [result.as_dict(), str(result.folder)])
    model = model_from_first(result.model.trained if result else None, runtime)
    return _result(validated(RunRecord, values), Path(folder), model, runtime)


def _result(record: RunRecord, folder: Path, model: Model[Any], runtime: Runtime) -> RunResult:
    return RunResult(
        **vars(record), folder=folder, model=Classifier(model, Runtime(runtime.device))
    )
