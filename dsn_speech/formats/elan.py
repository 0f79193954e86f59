"""ELAN's .eaf files, and its export as tab-delimited text."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile
from pathlib import Path
from xml.etree import ElementTree

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.formats.tables import split_rows
from dsn_speech.formats.text import is_number, name_key, parse_seconds, read_text
from dsn_speech.formats.tiers import Tier

Row = tuple[int, list[str]]

# The annotator of the tiers that our aligner writes.
ALIGNER = "dsn-speech"

_CLOCK = re.compile(r"([0-9]{1,3}):([0-9]{2}):([0-9]{2}(?:[.,][0-9]+)?)")
_TIME_CODE = re.compile(r"[0-9]+(:[0-9]{2}){2}[:;][0-9]{2}")
# The words before the dash are in the language of ELAN's menus.
_TIME_HEADING = re.compile(r".+ - (hh:mm:ss\.ms|ss\.msec|msec|hh:mm:ss:ff.*|PAL.*|NTSC.*)", re.I)
_DURATION_HEADING = re.compile("dur|dauer", re.IGNORECASE)
_UNITS = ("ss.msec", "hh:mm:ss.ms", "msec")
_NOT_TIERS = ("", "file", "file path")


def read_document(path: Path, encoding: str = "") -> ElementTree.Element:
    try:
        document = ElementTree.fromstring(read_text(path, encoding).lstrip())
    except ElementTree.ParseError as error:
        raise DsnError(
            f"is not whole XML ({error}). Save it again from ELAN.", path, error.position[0]
        ) from None
    if document.tag != "ANNOTATION_DOCUMENT":
        raise DsnError("is not an ELAN document. Save it again from ELAN.", path)
    return document


def read_eaf(path: Path, encoding: str = "") -> list[Tier]:
    """Times are those of the recording, which ELAN may have been told to start part-way in."""
    document = read_document(path, encoding)
    spans = _spans(document, path)
    tiers = []
    for tier in document.iter("TIER"):
        segments = []
        untimed = 0
        for annotation in tier.iterfind("ANNOTATION/*"):
            text = annotation.findtext("ANNOTATION_VALUE") or ""
            if span := spans.get(annotation.get("ANNOTATION_ID")):
                segments.append(Segment(*span, text))
            elif text.strip():
                untimed += 1
        name = tier.get("TIER_ID", "")
        if segments or untimed or name != "default":  # ELAN starts every file with that tier.
            own = _tier(name, tier.get("PARTICIPANT", ""), segments, untimed)
            tiers.append(replace(own, by_aligner=tier.get("ANNOTATOR") == ALIGNER))
    return tiers


def _spans(document: ElementTree.Element, path: Path) -> dict[str | None, tuple[float, float]]:
    """Seconds by annotation id. Subdivisions that ELAN only draws evenly spaced have none."""
    origin = time_origin(document, path)
    slots = {
        slot.get("TIME_SLOT_ID"): (parse_seconds(value, path, None) + origin) / 1000
        for slot in document.iter("TIME_SLOT")
        if (value := slot.get("TIME_VALUE")) is not None
    }
    spans = {}
    for annotation in document.iter("ALIGNABLE_ANNOTATION"):
        start, end = (slots.get(annotation.get(f"TIME_SLOT_REF{n}")) for n in (1, 2))
        if start is not None and end is not None:
            spans[annotation.get("ANNOTATION_ID")] = start, end
    only_children: dict[str | None, list[str | None]] = defaultdict(list)
    for tier in document.iter("TIER"):
        children = defaultdict(list)
        for annotation in tier.iter("REF_ANNOTATION"):
            children[annotation.get("ANNOTATION_REF")].append(annotation.get("ANNOTATION_ID"))
        for parent, own in children.items():
            if len(own) == 1:
                only_children[parent] += own
    waiting = list(spans)
    while waiting:
        parent = waiting.pop()
        for child in only_children.pop(parent, ()):
            spans[child] = spans[parent]
            waiting.append(child)
    return spans


def time_origin(document: ElementTree.Element, path: Path) -> float:
    """Milliseconds into the recording at which ELAN's clock starts. Audio counts before video."""
    media = sorted(
        document.iter("MEDIA_DESCRIPTOR"), key=lambda m: "audio" not in m.get("MIME_TYPE", "")
    )
    return parse_seconds(media[0].get("TIME_ORIGIN", "0"), path, None) if media else 0.0


def _tier(name: str, participant: str, segments: Sequence[Segment], untimed: int = 0) -> Tier:
    ordered = tuple(sorted(segments, key=lambda s: s.start))
    end = max((s.end for s in ordered), default=0.0)
    return Tier(name, 0.0, end, ordered, participant=participant, untimed=untimed)


def is_elan_export(text: str) -> bool:
    """Audacity's rows are a start, an end and a label. ELAN's have more, or other times."""
    for _, cells in _rows(text[:16384]):
        if _is_heading(cells):
            return True
        lead, count = _time_cells(cells)
        times = cells[lead : lead + count]
        if count < 2 or ("\t" not in text and all(map(str.isdigit, times))):
            continue
        if lead or not all(map(is_number, times)):
            return True
        start, end, *others = (float(time.replace(",", ".")) for time in times)
        return bool(others) and (count > 3 or abs(end - start - others[0]) < 0.002)
    return False


def read_elan_export(path: Path, encoding: str = "") -> list[Tier]:
    """With a row for each annotation, or a column for each tier, and any choice of time columns."""
    rows = _rows(read_text(path, encoding))
    heading = next((cells for _, cells in rows if _is_heading(cells)), None)
    rows = [row for row in rows if row[1] != heading]
    timed = [cells for _, cells in rows if _time_cells(cells)[1] >= 2]
    if not timed and not rows:
        return [_tier("", "", [])]
    # A title is narrower than the table, or has no time in it. A row with one bad time is no title.
    width = min(map(len, timed), default=0)
    rows = list(dropwhile(lambda row: len(row[1]) < width or not any(map(_is_time, row[1])), rows))
    units = _units_by_heading(heading) if heading else _units_by_content(timed)
    unit = next((u for u in _UNITS if list(units.values()).count(u) >= 2), None)
    if unit is None:
        raise DsnError(
            "has no begin and end times in seconds. Export it again from ELAN, with Begin Time, "
            "End Time and ss.msec ticked.",
            path,
            rows[0][0] if rows else None,
        )
    begin, end = [column for column in units if units[column] == unit][:2]
    lead = min(units)
    after = max(units) + 1
    found: dict[tuple[str, str], list[Segment]] = defaultdict(list)
    spellings: dict[str, tuple[str, str]] = {}
    for line, cells in rows:
        cells = cells + [""] * (after + 1 - len(cells))
        start, stop = (_seconds(cells[column], unit, path, line) for column in (begin, end))
        if heading and _DURATION_HEADING.match(heading[end]):
            stop += start
        elif not heading and stop < start:
            raise DsnError(
                "ends before it begins, so its second time may be a duration. Export it again "
                "from ELAN, with Begin Time and End Time ticked.",
                path,
                line,
            )
        if heading and (not lead or after == len(heading)):
            for column, (name, text) in enumerate(zip(heading, cells, strict=False)):
                if column not in units and name.casefold() not in _NOT_TIERS:
                    found[name, ""] += [Segment(start, stop, text, line=line)] if text else []
        else:
            name, participant = [*cells[:lead], "", ""][:2]
            key = spellings.setdefault(name_key(f"{name}\t{participant}"), (name, participant))
            found[key].append(Segment(start, stop, cells[after], line=line))
    return [_tier(name, participant, own) for (name, participant), own in found.items()]


def _rows(text: str) -> list[Row]:
    return split_rows(text, next((mark for mark in "\t;" if mark in text), ","))


def _is_heading(cells: Sequence[str]) -> bool:
    return sum(bool(_TIME_HEADING.fullmatch(cell)) for cell in cells) >= 2


def _is_time(cell: str) -> bool:
    return is_number(cell) or bool(_CLOCK.fullmatch(cell) or _TIME_CODE.fullmatch(cell))


def _time_cells(cells: Sequence[str]) -> tuple[int, int]:
    """(where a row's times begin, how many there are). The last cell is always an annotation."""
    lead = next((n for n, cell in enumerate(cells[:3]) if _is_time(cell)), len(cells))
    return lead, len(list(takewhile(_is_time, cells[lead:-1])))


def _units_by_heading(heading: Sequence[str]) -> dict[int, str]:
    matches = enumerate(map(_TIME_HEADING.fullmatch, heading))
    return {column: match[1].lower() for column, match in matches if match}


def _units_by_content(rows: Sequence[list[str]]) -> dict[int, str]:
    """A column is one of times if most rows have one there. An annotation may be a number too."""
    if not rows:
        return {}
    ends = sorted(sum(_time_cells(cells)) for cells in rows)
    units = {}
    for column in range(_time_cells(rows[0])[0], ends[len(ends) // 10]):
        values = [cells[column] for cells in rows if column < len(cells)]
        if any(map(_CLOCK.fullmatch, values)):
            units[column] = "hh:mm:ss.ms"
        elif any(map(_TIME_CODE.fullmatch, values)):
            units[column] = "frames"
        else:
            units[column] = "msec" if all(map(str.isdigit, values)) else "ss.msec"
    return units


def _seconds(cell: str, unit: str, path: Path, line: int) -> float:
    if clock := _CLOCK.fullmatch(cell):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + parse_seconds(clock[3], path, line)
    return parse_seconds(cell, path, line) / (1000 if unit == "msec" else 1)
