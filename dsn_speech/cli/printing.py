"""Results go to standard output, and all else to standard error, in the command line's terms."""

import json
import re
import shlex
from typing import Any

from dsn_speech.core.terminal import printable
from dsn_speech.workflows.progress_bar import Messages, ProgressBar

# The library names an argument as Python would, in backticks: `tier`, or `overwrite=True`.
_ARGUMENT = re.compile(r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`]+))?`")
_FUNCTION = re.compile(r"`(check|classify|evaluate|run|train|align)\(\)`")
_SAME_NAMES = """background channel classes data device dictionary empty encoder encoding fill
    find format ipa map model out overwrite pattern plot posteriors models seeds splice
    split sweep text threshold tier top transcripts rate microphone"""
_OPTIONS = {name: f"--{name}" for name in _SAME_NAMES.split()}
_OPTIONS |= {"overrides": "--set", "base": "--from", "false_alarms": "--false-alarms"}


def in_options(text: str) -> str:
    """A library's message, with options and commands in place of arguments and functions."""

    def option(match: re.Match[str]) -> str:
        if match["name"] not in _OPTIONS:
            return match[0]
        if match["value"] in (None, "True"):
            return _OPTIONS[match["name"]]
        value = shlex.quote(match["value"].strip("'"))
        return f"{_OPTIONS[match['name']]} {value}"

    return _FUNCTION.sub(r"`dsn-speech \1`", _ARGUMENT.sub(option, text))


def show(result: object) -> None:
    print(printable(in_options(str(result))))


def show_json(values: dict[str, Any]) -> None:
    """For a result's values, of which only the notes and problems are messages."""
    values["notes"] = [in_options(note) for note in values["notes"]]
    for problem in values.get("problems", ()):
        problem["message"] = in_options(problem["message"])
    print(json.dumps(values, ensure_ascii=False))


def warn(text: str) -> None:
    messages().say(text)


def messages() -> Messages:
    return Messages(in_options)


def bar() -> ProgressBar:
    return ProgressBar(in_options)
