"""Text for a terminal. Users' text in it is never markup, and never a control sequence."""

import re
from collections.abc import Collection

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

# A row of headings, and then the rows.
Cells = list[list[str]]


def printable(text: str) -> str:
    """Text in which control characters are spelled out, so that they cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def aligned_columns(table: Cells, left: Collection[int] = (0,)) -> str:
    """Columns are right-aligned, except those numbered in `left`."""
    rows = [[printable(cell).replace("\n", "\\n") for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if number in left else str.rjust for number in range(len(widths))]
    lines = (
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)
