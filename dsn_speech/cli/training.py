"""`train`, `run` and `benchmark`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsn_speech.cli import options as o
from dsn_speech.cli.printing import plain, print_scores, print_table, progress_bar, warn

if TYPE_CHECKING:
    from dsn_speech.corpora.corpus import Corpus
    from dsn_speech.workflows.recipes import Recipe

RecipeName = Annotated[
    str,
    typer.Argument(
        metavar="RECIPE", help="A bundled recipe, such as demo or timit, or a TOML file."
    ),
]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The corpus.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The folder to write. Default: a new one in runs/."),
]


def train(
    data: o.CorpusFolder,
    out: Out = None,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    base: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="MODEL",
            help="Stack on this model's frozen blocks: a file, english or none.",
        ),
    ] = None,
    background: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For clips: audio that holds none of the classes."),
    ] = None,
    overrides: o.Overrides = None,
    device: o.Device = o.DeviceName.auto,
    overwrite: o.Overwrite = False,
) -> None:
    """Train on your own labelled recordings or clips, with no recipe."""
    from dsn_speech.workflows.train import choose_recipe

    settings = replace(
        o.corpus_settings(tier, label_map, empty, pattern, channel, encoding),
        background=str(background or ""),
    )
    base = {"none": "", "english": "english"}.get((base or "").lower(), base)
    recipe, corpus = choose_recipe(data, settings, base, overrides or ())
    _run(recipe, data, out, device, overwrite, corpus)


def run(
    recipe: RecipeName,
    data: Data = None,
    out: Out = None,
    overrides: o.Overrides = None,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    device: o.Device = o.DeviceName.auto,
    overwrite: o.Overwrite = False,
) -> None:
    """Train and score the model that a recipe describes.

    After an interruption, the same command resumes from the last finished block.
    """
    from dsn_speech.workflows.recipes import data_folder, load_recipe

    given = o.corpus_settings(tier, label_map, empty, pattern, channel, encoding)
    chosen = load_recipe(recipe, [*(overrides or ()), *o.corpus_overrides(given)])
    _run(chosen, data_folder(chosen, data), out, device, overwrite)


def _run(
    recipe: "Recipe",
    data: Path,
    out: Path | None,
    device: str,
    overwrite: bool,
    corpus: "Corpus | None" = None,
) -> None:
    from dsn_speech.core.runtime import choose_runtime, join_ranks
    from dsn_speech.workflows import experiment

    try:
        with (
            join_ranks(choose_runtime(device, recipe.model.precision)) as runtime,
            progress_bar(shown=runtime.rank == 0) as progress,
        ):
            finished = experiment.run(
                recipe, data, out, runtime, progress, overwrite=overwrite, corpus=corpus
            )
    except KeyboardInterrupt:
        warn("interrupted. The same command resumes from the last finished block.")
        raise typer.Exit(130) from None
    if finished:
        folder, results = finished
        print_scores(results)
        print(plain(f"wrote {folder / 'model.safetensors'} and {folder / 'report.html'}"))


def benchmark(
    recipe: RecipeName,
    data: Data = None,
    out: Out = None,
    models: Annotated[
        str,
        typer.Option(
            metavar="NAMES",
            help="Some of dsn,tuned,paper,tensor,kernel,dbn,mlp. Default: all.",
            show_default=False,
        ),
    ] = "",
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Runs of each model.")] = 1,
    overrides: o.Overrides = None,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    device: o.Device = o.DeviceName.auto,
    overwrite: o.Overwrite = False,
) -> None:
    """Compare DSNs, a DBN and an MLP on the same features."""
    from dsn_speech.workflows.benchmark import benchmark as compare
    from dsn_speech.workflows.benchmark import presets_named
    from dsn_speech.workflows.recipes import data_folder, load_recipe
    from dsn_speech.workflows.report.tables import benchmark_caption, benchmark_table

    given = o.corpus_settings(tier, label_map, empty, pattern, channel, encoding)
    chosen = load_recipe(recipe, [*(overrides or ()), *o.corpus_overrides(given)])
    data, presets = data_folder(chosen, data), presets_named(models, chosen)
    with progress_bar() as progress:
        out, rows = compare(
            chosen, data, out, presets, seeds, device, progress, overwrite=overwrite
        )
    print_table(benchmark_table(rows))
    print(
        plain(
            f"{benchmark_caption(rows)}\nwrote {out / 'benchmark.json'} and {out / 'report.html'}"
        )
    )
