"""Clip accuracy and keyword search: what `train` gives, beside a linear probe, a DBN and an SVC.

--parts takes any of commands (with the keyword search), background (the same, with English speech
as --background), frames (the same, trained frame by frame), fsdd, few and other (classes that are
not words). All but fsdd run on the default encoder and on MFCCs. For few, --split names the clips
to score.
"""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from clip_peers import examples, fit_probe, fit_svc, in_parts, mean_and_maximum, pooled_audio
from keyword_search import recall_and_false_alarms
from measuring import data_root

from dsn_speech import train
from dsn_speech.core.records import Prediction, Utterance
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.formats.audio import read_samples
from dsn_speech.frontends.augmentation import room_noise
from dsn_speech.frontends.encoder.hub import DEFAULT_ENCODER
from dsn_speech.tasks.clips.training import ClipTraining
from dsn_speech.workflows.experiment import Experiment
from dsn_speech.workflows.recipes import Overrides, load_recipe
from dsn_speech.workflows.results import RunResult

RATE = 16000
FRAME_BY_FRAME = {"model.fit": "minibatch"}
DIGIT_SPEAKERS = ("george", "jackson", "lucas", "nicolas", "theo", "yweweler")
# For each value of `encoder`, the peer's name, how to fit it, and what it sees of a clip.
PEERS = {
    DEFAULT_ENCODER: ("linear probe", fit_probe, mean_and_maximum),
    "none": ("SVC", fit_svc, in_parts),
}


def trained(corpus: Path, encoder: str, **options: Any) -> tuple[RunResult, ClipTraining]:
    """What `train` gives, and the data that it had."""
    with tempfile.TemporaryDirectory() as folder:
        result = train(corpus, folder, encoder=encoder, progress=False, **options)
        recipe = load_recipe(result.folder / "recipe.toml")
    task = Experiment.set_up(recipe, corpus, choose_runtime()).training
    assert isinstance(task, ClipTraining)
    return result, task


def commands(data: Path, encoder: str, **options: Any) -> None:
    result, task = trained(data / "speech-commands", encoder, **options)
    print(f"speech-commands on {result.front_end}, with {options or 'no options'}")
    print(
        f"DSN (tuned): {result.accuracy:.1f}% (dev {result.dev.accuracy:.1f}%) in "
        f"{result.train_seconds:.0f} s"
    )
    name, fit, pooling = PEERS[encoder]
    vectors, labels = examples(task, "test", pooling)
    print(f"{name}: {fit(task).score(vectors, labels):.1%}")
    speech = data / "librispeech-phones"
    found = recall_and_false_alarms(result.model, task.dataset.corpus, speech)
    print(f"keyword search: {found}", flush=True)


def fsdd_accuracies(corpus: Path, change: Overrides) -> list[float]:
    """Of the tuned DSN, the DBN and the SVC."""
    shared = Experiment.set_up(load_recipe("fsdd", change), corpus, choose_runtime())
    accuracies = []
    for name in ("tuned", "dbn"):
        experiment = replace(shared, recipe=shared.recipe.using(name))
        accuracies.append(
            100 - experiment.conclude(experiment.train()).record.metrics["clip_error"]
        )
    task = shared.training
    assert isinstance(task, ClipTraining)
    return [*accuracies, 100 * fit_svc(task).score(*examples(task, "test", in_parts))]


def fsdd(data: Path) -> None:
    changes: Sequence[Overrides]
    for title, changes in (
        ("official split", [{"seed": n} for n in range(3)]),
        ("unseen speaker", [{"corpus.test_speakers": name} for name in DIGIT_SPEAKERS]),
    ):
        accuracies = [fsdd_accuracies(data / "fsdd", change) for change in changes]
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


def few(data: Path, split: str, encoder: str, **options: Any) -> None:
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
        result, task = trained(Path(folder), encoder, **options)
        name, fit, pooling = PEERS[encoder]
        peer = fit(task)
    known = [u for u in source.split(split) if u.segments[0].label in words]
    # Dev and test have few other words, so each also gets half of those in train.
    others = [u for u in source.utterances if u.segments[0].label == "_unknown_"]
    unheard = [u for u in others if u.split == split]
    unheard += [u for u in others if u.split == "train"][split == "test" :: 2]
    truth = np.array([u.segments[0].label for u in known])
    audio = [in_room(u, rng) for u in known + unheard]
    print(f"twenty clips a word, on {result.front_end}, with {options or 'no options'}")

    scores = peer.decision_function(pooled_audio(task, audio[: len(known)], pooling))
    tops = peer.classes_[np.where(np.isin(peer.classes_, words), scores, -np.inf).argmax(axis=1)]
    print(f"{name}: the top-ranked word is right for {np.mean(tops == truth):.1%}")
    answers = [result.model.classify(samples, RATE) for samples in audio]
    tops = np.array([answer.ranking[0][0] for answer in answers[: len(known)]])
    print(f"DSN (tuned): the top-ranked word is right for {np.mean(tops == truth):.1%}")
    for threshold in (0, 0.8):
        said = np.array([a.label or "" for a in answers])
        said[[(a.probability or 0) < threshold for a in answers]] = ""
        right, accepted = said[: len(known)] == truth, said[len(known) :] != ""
        print(
            f"DSN (tuned), threshold {threshold}: {right.mean():.1%} right, "
            f"{accepted.mean():.1%} of {len(unheard)} unheard words accepted",
            flush=True,
        )


def other_classes(data: Path, encoder: str) -> None:
    """Speakers on digits that they never said in training, emotions by speaker, sounds by fold."""
    places = {
        "fsdd's speakers": {
            path: ({"7": "dev", "8": "test", "9": "test"}.get(path.name[0], "train"), speaker)
            for speaker in DIGIT_SPEAKERS
            for path in data.glob(f"fsdd/recordings/*_{speaker}_[0-5].wav")
        },
        "emodb's emotions": {
            path: (path.parts[-3], path.name[5]) for path in data.glob("emodb/*/*/*.opus")
        },
        "esc10": {
            path: ({"3": "dev", "4": "test"}.get(path.name[0], "train"), path.parent.name)
            for path in data.glob("esc10/*/*.opus")
        },
    }
    for name, files in places.items():
        with tempfile.TemporaryDirectory() as folder:
            for path, parts in files.items():
                Path(folder, "clips", *parts).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, Path(folder, "clips", *parts))
            run = train(Path(folder, "clips"), Path(folder, "run"), encoder=encoder, progress=False)
            kind = load_recipe(run.folder / "recipe.toml").corpus.classes
            answers = run.model.classify_files(Path(folder).glob("clips/test/*/*"))
            rejected = sum(isinstance(own, Prediction) and own.label is None for own in answers)
        print(
            f"{name} on {run.front_end}: taken for {kind}; {run.accuracy:.1f}% of "
            f"{run.utterances} right, and {rejected} rejected",
            flush=True,
        )


def main() -> None:
    parts = "commands,background,frames,fsdd,few,other"
    args = data_root(__doc__, parts=parts, split="test", encoders=",".join(PEERS))
    for encoder in args.encoders.split(","):
        if "commands" in args.parts:
            commands(args.data, encoder)
        if "background" in args.parts:
            commands(args.data, encoder, background=args.data / "librispeech-phones/train")
        if "frames" in args.parts:
            commands(args.data, encoder, overrides=FRAME_BY_FRAME)
        if "few" in args.parts:
            few(args.data, args.split, encoder)
            few(args.data, args.split, encoder, overrides=FRAME_BY_FRAME)
        if "other" in args.parts:
            other_classes(args.data, encoder)
    if "fsdd" in args.parts:
        fsdd(args.data)


if __name__ == "__main__":
    main()
