"""The .lab files of HTK, HTS and Festival."""

import re
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.formats.columns import timed_rows
from dsn_speech.formats.text import (
    clean_label,
    decode,
    is_number,
    numbered_lines,
    parse_seconds,
    parse_ticks,
    read_text,
)

_TICKS_PER_SECOND = 10_000_000
_HTS_CONTEXT = re.compile(r"[^^]+\^[^-]+-([^+]+)\+[^=]+=.*")
_CONTEXT = re.compile(r"(?:[^-+]+-)?(?P<phone>[^+]+?)(?P<right>\+[^+]+)?")
# HVite names a state after its model, or else by its number alone.
_STATE = re.compile(r"(?P<model>.+)\[(?P<number>[0-9]{1,3})\]")
_BARE_STATE = re.compile(r"s[0-9]{1,3}")
_OCTAL_RUN = re.compile(r"(?:\\[0-3][0-7]{2})+|\\([\\'\"])")
_QUOTED = re.compile(r"""(["'])(.+?)\1(?=\s|$)""")


def read_lab(path: Path, encoding: str = "") -> list[Segment]:
    """Festival's format if a lone '#' ends a header, otherwise HTK's."""
    text = read_text(path, encoding)
    if text.lstrip().startswith("#!MLF!#"):
        raise DsnError(
            "is an HTK master label file (MLF), which is not read. "
            "Split it into one .lab file beside each recording.",
            path,
        )
    lines = list(numbered_lines(text))
    for index, (_, line) in enumerate(lines):
        if line == "#":
            return _festival(lines[:index], lines[index + 1 :], path)
    # A line of three slashes starts a recogniser's next-best guess, and a full stop ends them all.
    return _htk(re.split(r"(?m)^(?:///|\.)\s*$", text)[0], path, encoding)


def _festival(
    header: list[tuple[int, str]], body: list[tuple[int, str]], path: Path
) -> list[Segment]:
    separators = [line.split()[-1] for _, line in header if line.startswith("separator ")]
    segments = []
    start = 0.0
    for number, line in body:
        fields = line.split(maxsplit=2)
        if len(fields) < 2 or not is_number(fields[1]):
            raise DsnError(
                f"expected 'end colour label', found {line[:60]!r}. Fix the line.", path, number
            )
        end = parse_seconds(fields[0], path, number)
        label = "".join(fields[2:])
        label = label.split(separators[0])[0] if separators else label
        segments.append(Segment(start, end, clean_label(label), line=number))
        start = end
    return segments


def _htk(text: str, path: Path, encoding: str) -> list[Segment]:
    rows = list(timed_rows(text, path, "start end label"))
    # Sonic Visualiser and chord annotations keep seconds under the same extension.
    in_seconds = any(re.fullmatch(r"[0-9]+[.,][0-9]*[1-9]0*", row[2]) for row in rows)
    segments = []
    above = []
    for line, start, end, rest in rows:
        if in_seconds:
            first, last = (parse_seconds(time, path, line) for time in (start, end))
        else:
            first, last = (
                parse_ticks(time, "100 ns units", path, line) / _TICKS_PER_SECOND
                for time in (start, end)
            )
        # Later columns hold scores, and the model or word that begins on this line.
        quoted = _QUOTED.match(rest)
        name, *others = (
            [quoted[2], *rest[quoted.end() :].split()] if quoted else rest.split() or [""]
        )
        segments.append(Segment(first, last, name, line=line))
        above.append(next((field for field in others if not is_number(field)), ""))
    if not in_seconds:
        segments = _without_context(_joined_states(segments, above))
    return [replace(s, label=_unescaped(s, path, encoding)) for s in segments]


def _joined_states(segments: list[Segment], above: list[str]) -> list[Segment]:
    """One segment for each model, from an alignment by states. Any other is unchanged."""
    joined: list[Segment] = []
    if segments and above[0] and all(_BARE_STATE.fullmatch(s.label) for s in segments):
        for s, model in zip(segments, above, strict=True):
            joined.append(replace(s, label=model) if model else replace(joined.pop(), end=s.end))
        return joined
    before = None
    for s, model in zip(segments, above, strict=True):
        state = _STATE.fullmatch(s.label)
        same_model = state and before and before["model"] == state["model"] and not model
        # Where the file names no models, only the state's number tells a phone from its repeat.
        if same_model and state and before and (above[0] or _number(before) < _number(state)):
            joined[-1] = replace(joined[-1], end=s.end)
        else:
            joined.append(replace(s, label=state["model"]) if state else s)
        before = state
    return joined


def _number(state: re.Match[str]) -> int:
    return int(state["number"])


def _without_context(segments: list[Segment]) -> list[Segment]:
    """Centre phones. A hyphen alone is no sign of context: TIMIT has the phone ax-h."""
    if any(full := [_HTS_CONTEXT.fullmatch(s.label) for s in segments]):
        return [replace(s, label=m[1]) if m else s for s, m in zip(segments, full, strict=True)]
    matches = [_CONTEXT.fullmatch(s.label) for s in segments]
    centres = [m["phone"] if m else s.label for s, m in zip(segments, matches, strict=True)]
    has_context = any(
        m and m["right"] and (m.start("phone") or m["right"][1:] in centres) for m in matches
    )
    if not has_context:
        return segments
    return [replace(s, label=centre) for s, centre in zip(segments, centres, strict=True)]


def _unescaped(segment: Segment, path: Path, encoding: str) -> str:
    """HTK writes each byte outside ASCII as a backslash and three octal digits."""

    def text_of(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        data = bytes(int(digits, 8) for digits in match[0].split("\\")[1:])
        try:
            return decode(data, path, encoding)
        except DsnError as error:
            raise DsnError(error.message, path, segment.line) from None

    return clean_label(_OCTAL_RUN.sub(text_of, segment.label))
