"""`evaluate`, `check` and `features`."""

import json
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from dsn_speech.cli import options as o
from dsn_speech.cli.printing import plain, print_scores, print_table, progress_bar
from dsn_speech.core.errors import DsnError


class Split(StrEnum):
    train = "train"
    dev = "dev"
    test = "test"
    all = "all"


def evaluate(
    data: o.CorpusFolder,
    model: o.ModelFile = None,
    as_json: o.AsJson = False,
    split: Annotated[
        Split | None,
        typer.Option(help="Default: test, or else all, less what the model was trained on."),
    ] = None,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    device: o.Device = o.DeviceName.auto,
) -> None:
    """Score a model on labelled recordings."""
    from dsn_speech.core.runtime import choose_runtime
    from dsn_speech.model.file import load_model
    from dsn_speech.workflows import evaluate as evaluation

    settings = o.corpus_settings(tier, label_map, empty, pattern, channel, encoding)
    runtime = choose_runtime(device)
    with progress_bar() as progress:
        if model is None:
            progress.say("scoring the ready English model. For your own, give --model.")
        results = evaluation.evaluate(
            load_model(model), data, settings, split.value if split else "", runtime, progress
        )
    if as_json:
        print(json.dumps(results, ensure_ascii=False))
    else:
        print_scores(results)


def check(
    data: o.CorpusFolder,
    as_json: o.AsJson = False,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    channel: o.Channel = None,
    encoding: o.Encoding = "",
) -> None:
    """List a corpus's problems and contents, without training."""
    from dsn_speech.corpora import survey

    about = survey.check(
        data, o.corpus_settings(tier, label_map, empty, pattern, channel, encoding)
    )
    if as_json:
        print(json.dumps(about, ensure_ascii=False))
    else:
        _print_survey(about)
    raise typer.Exit(1 if about["problems"] else 0)


def _print_survey(about: Mapping[str, Any]) -> None:
    splits = about["splits"]
    lines = [str(DsnError(p["message"], p["file"], p["line"])) for p in about["problems"]]
    lines += [
        f"problems: {len(about['problems'])}",
        f"layout: {about['layout']}",
        f"{about['utterances']} utterances, {about['speakers'] or 'unknown'} speakers, "
        f"{about['labelled_minutes']:.1f} labelled and {about['unlabelled_minutes']:.1f} "
        "unlabelled minutes\n",
    ]
    print(plain("\n".join(lines)))
    totals = [
        [name, "", *(str(split[key]) for split in splits.values())]
        for name, key in (("(utterances or stretches)", "utterances"), ("(speakers)", "speakers"))
    ]
    counts = [
        [k, str(n), *(str(split["labels"].get(k, 0)) for split in splits.values())]
        for k, n in about["labels"].items()
    ]
    print_table([["label", "all", *splits], *totals, *counts])
    if about["rare_labels"]:
        print(plain("rare labels: " + ", ".join(map(repr, about["rare_labels"]))))
    for group in about["look_alike_labels"]:
        print(
            plain(
                "look-alike labels, kept apart: "
                + " and ".join(map(ascii if len({*map(str.lower, group)}) > 1 else repr, group))
            )
        )
    for note in about["notes"]:
        print(plain(f"note: {note}"))


def features(
    source: Annotated[Path, typer.Argument(metavar="AUDIO|DIR", help="A recording or a corpus.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE|DIR",
            help="A .npz for X and T, a .npy for X alone, or a folder for a .npy per utterance.",
        ),
    ],
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take the front end from this recipe.")
    ] = None,
    overrides: o.Overrides = None,
    splice: Annotated[
        bool, typer.Option("--splice", help="Put each frame's context window in its row.")
    ] = False,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    overwrite: o.Overwrite = False,
) -> None:
    """Write features X and frame targets T as arrays."""
    from dsn_speech.core.files import require_new, require_outside
    from dsn_speech.workflows import features as export
    from dsn_speech.workflows.recipes import build_recipe, load_recipe

    given = o.corpus_settings(tier, label_map, empty, pattern, channel, encoding)
    changes = [*(overrides or ()), *o.corpus_overrides(given)]
    chosen = load_recipe(recipe, changes) if recipe else build_recipe({}, changes)
    require_outside(out, source)
    with progress_bar() as progress:
        if out.suffix.lower() not in (".npz", ".npy"):
            if splice:
                raise DsnError("--splice writes one file. End --out in .npz.")
            count = export.export_corpus(
                source, chosen, out, overwrite=overwrite, progress=progress
            )
            wrote = f"{count} utterances"
        else:
            require_new(out, overwrite=overwrite)
            arrays = export.extract_features(source, chosen, splice=splice, progress=progress)
            export.save_arrays(arrays, out, overwrite=overwrite)
            wrote = f"{len(arrays.X)} frames of {arrays.X.shape[1]} values"
    print(plain(f"wrote {wrote} to {out}"))
