"""How a result shows itself: as text in a terminal, and as a table in Jupyter."""

import html
from abc import ABC, abstractmethod
from typing import ClassVar

from dsn_speech.core.terminal import Cells, aligned_columns, printable


class Displayed(ABC):
    """A table, with lines of text above and below it."""

    # The columns that hold words. The others hold numbers.
    _text_columns: ClassVar[tuple[int, ...]] = (0,)

    @abstractmethod
    def table(self) -> Cells: ...

    def lines_above(self) -> list[str]:
        return []

    def lines_below(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        table = aligned_columns(self.table(), self._text_columns)
        return printable("\n".join([*self.lines_above(), table, *self.lines_below()]))

    def _repr_html_(self) -> str:
        def paragraphs(lines: list[str]) -> str:
            return "".join(f"<p>{html.escape(line)}</p>" for line in lines if line)

        table = self.formatted("html")
        body = paragraphs(self.lines_above()) + table + paragraphs(self.lines_below())
        # The classes keep MathJax from reading dollar signs in labels as TeX.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def formatted(self, style: str) -> str:
        """The table in one of tabulate's styles, such as "pipe" for Markdown, or "latex"."""
        from tabulate import tabulate

        header, *rows = self.table()
        sides = ["left" if n in self._text_columns else "right" for n in range(len(header))]
        return str(
            tabulate(rows, header, style, disable_numparse=True, colalign=sides if rows else None)
        )
