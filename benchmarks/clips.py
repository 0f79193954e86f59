"""Clip accuracy and keyword search: the tuned DSN beside the DBN and an SVC.

--parts takes any of commands (with the keyword search), background (the same, with English speech
as --background), fsdd and few. For few, --split names the clips to score, and --base a model to
stack on.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from clip_peers import examples, fit_svc, pooled_audio
from keyword_search import recall_at_ten_false_alarms
from measuring import data_root

from dsn_speech.core.records import Utterance
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.core.settings import CorpusSettings, Recipe
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.formats.audio import read_samples
from dsn_speech.frontends.augmentation import room_noise
from dsn_speech.tasks.clips.training import ClipTraining
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.experiment import Experiment
from dsn_speech.workflows.recipes import Overrides, load_recipe
from dsn_speech.workflows.results import RunRecord
from dsn_speech.workflows.train import choose_recipe

RATE = 16000
DIGIT_SPEAKERS = ("george", "jackson", "lucas", "nicolas", "theo", "yweweler")


def train_all(
    recipe: Recipe, corpus: Path
) -> tuple[ClipTraining, dict[str, tuple[Classifier, RunRecord]]]:
    shared = Experiment.set_up(recipe, corpus, choose_runtime())
    trained = {}
    for name in ("tuned", "dbn"):
        experiment = replace(shared, recipe=recipe.using(name))
        model, _, results = experiment.conclude(experiment.train())
        trained[name] = Classifier(model), results
    assert isinstance(shared.training, ClipTraining)
    return shared.training, trained


def commands(data: Path, background: str = "") -> None:
    recipe, _ = choose_recipe(data / "speech-commands", CorpusSettings(background=background), "")
    task, trained = train_all(recipe, data / "speech-commands")
    print(f"background: {background or 'none given'}")
    print(f"speech-commands, SVC: {fit_svc(task).score(*examples(task, 'test')):.1%}")
    for name, (classifier, results) in trained.items():
        calibration = {
            key: round(value, 3)
            for key, value in (results.calibration or {}).items()
            if key != "bins"
        }
        print(
            f"speech-commands, {name}: {results.accuracy:.1f}% in "
            f"{results.train_seconds:.0f} s; calibration {calibration}"
        )
        found = recall_at_ten_false_alarms(
            classifier, task.dataset.corpus, data / "librispeech-phones"
        )
        print(f"keyword search, {name}: {found}", flush=True)


def fsdd(data: Path) -> None:
    changes: Sequence[Overrides]
    for title, changes in (
        ("official split", [{"seed": n} for n in range(3)]),
        ("unseen speaker", [{"corpus.test_speakers": name} for name in DIGIT_SPEAKERS]),
    ):
        accuracies = []
        for change in changes:
            task, trained = train_all(load_recipe("fsdd", change), data / "fsdd")
            svc = 100 * fit_svc(task).score(*examples(task, "test"))
            accuracies.append(
                [*(100 - results.metrics["clip_error"] for _, results in trained.values()), svc]
            )
        for name, own in zip(("tuned", "dbn", "SVC"), np.transpose(accuracies), strict=True):
            print(
                f"fsdd, {title}, {name}: {own.mean():.1f}% (each: {own.round(1).tolist()})",
                flush=True,
            )


def in_room(clip: Utterance, rng: np.random.Generator) -> np.ndarray:
    """The clip somewhere inside 3 s of noise, 25 to 40 dB below its peak."""
    word = read_samples(clip.source, RATE)
    room = room_noise(3 * RATE, rng) * np.float32(
        abs(word).max() * 10 ** (-rng.uniform(25, 40) / 20) / 3
    )
    start = int(rng.integers(len(room) - len(word)))
    room[start : start + len(word)] += word
    return room


def few(data: Path, split: str, base: str) -> None:
    source = read_corpus(data / "speech-commands", CorpusSettings())
    rng = np.random.default_rng(0)
    words = [label for label in source.label_counts() if not label.startswith("_")]
    with tempfile.TemporaryDirectory() as folder:
        for word in words:
            own = [u for u in source.split("train") if u.segments[0].label == word]
            Path(folder, word).mkdir()
            for number in rng.permutation(len(own))[:20]:
                soundfile.write(
                    Path(folder, f"{own[number].id}.wav"), in_room(own[number], rng), RATE
                )
        task, trained = train_all(
            choose_recipe(Path(folder), CorpusSettings(), base)[0], Path(folder)
        )
        svc = fit_svc(task)
    known = [u for u in source.split(split) if u.segments[0].label in words]
    unheard = [u for u in source.utterances if u.segments[0].label == "_unknown_"]
    audio = [in_room(u, rng) for u in known + unheard]
    vectors = pooled_audio(task, audio)
    answers = {"SVC": [(label if label in words else None, 1.0) for label in svc.predict(vectors)]}
    for name, (classifier, _) in trained.items():
        answers[name] = [
            (said.label, said.probability or 0)
            for said in (classifier.classify(x, RATE) for x in audio)
        ]
    for name, own_answers in answers.items():
        for threshold in (0,) if name == "SVC" else (0, 0.5, 0.7):
            said = [
                label if probability >= threshold else None for label, probability in own_answers
            ]
            right = np.mean(
                [label == u.segments[0].label for label, u in zip(said, known, strict=False)]
            )
            accepted = np.mean([label is not None for label in said[len(known) :]])
            print(
                f"twenty clips a word, {name}, threshold {threshold}: {right:.1%} right, "
                f"{accepted:.1%} of unheard words accepted",
                flush=True,
            )


def main() -> None:
    args = data_root(__doc__, parts="commands,background,fsdd,few", split="test", base="")
    if "commands" in args.parts:
        commands(args.data)
    if "background" in args.parts:
        commands(args.data, str(args.data / "librispeech-phones/train"))
    if "fsdd" in args.parts:
        fsdd(args.data)
    if "few" in args.parts:
        few(args.data, args.split, args.base)


if __name__ == "__main__":
    main()
