"""A table or a chart as a page showed it, to be saved alone or added to a report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from glmcore.charts.base import Chart
from glmcore.export.document import Block, Figure, Grid, Heading, Paragraph
from glmcore.export.files import CHART_FORMATS, TABLE_FORMATS, chart_file, fits_format, grid_file, table_file

MOST_REPORTED_ROWS = 300


@dataclass(frozen=True, eq=False)
class Exhibit:
    title: str
    content: Grid | Chart
    figures: pd.DataFrame | None = None  # behind a grid, with every digit
    lead: str = ""  # a sentence that sums it up
    notes: Sequence[str] = ()
    height: int = 340  # of a chart
    source: str = ""  # the model that it came from, in words

    @classmethod
    def of_table(cls, title: str, table: pd.DataFrame) -> "Exhibit":
        grid = Grid.of(table.iloc[:MOST_REPORTED_ROWS], title)
        notes = [f"The first {len(grid.rows)} of {len(table):,} rows."] if len(table) > len(grid.rows) else []
        return cls(title, grid, notes=notes)

    @property
    def name(self) -> str:
        return f"{'Table' if isinstance(self.content, Grid) else 'Chart'}: {self.title}"

    @property
    def formats(self) -> dict[str, str]:
        if isinstance(self.content, Chart):
            return CHART_FORMATS
        shape = (0, 0) if self.figures is None else self.figures.shape
        return {kind: label for kind, label in TABLE_FORMATS.items() if kind != "xlsx" or fits_format(shape, kind)}

    def file(self, kind: str) -> bytes:
        """The bytes of a file. Word and LaTeX have a table as it is shown, and CSV and Excel the numbers behind it."""
        if isinstance(self.content, Chart):
            return chart_file(self.content, kind, height=max(self.height, 340))
        if kind in ("docx", "tex"):
            return grid_file(self.content, kind)
        shown = pd.DataFrame(self.content.rows, columns=pd.Index(self.content.header))
        return table_file(shown if self.figures is None else self.figures, kind, self.title)


def further_results(exhibits: Sequence[Exhibit], source: str) -> Iterator[Block]:
    """A report's section for these exhibits. Those from another model than `source` stand under its name."""
    if exhibits:
        yield Heading("Further results")
    places = {each: i for i, each in enumerate(dict.fromkeys([source, *(exhibit.source for exhibit in exhibits)]))}
    for origin, group in groupby(sorted(exhibits, key=lambda e: places[e.source]), lambda e: e.source):
        if not origin:
            yield Heading("Models compared", 2)
        elif origin != source:
            yield from (Heading("From another model", 2), Paragraph(origin))
        said = ""
        for exhibit in group:
            if exhibit.lead not in said:
                yield Paragraph(said := exhibit.lead)
            content = exhibit.content
            yield content if isinstance(content, Grid) else Figure([content], content.description, exhibit.height)
            yield from [Paragraph(" ".join(exhibit.notes), style="note")] * bool(exhibit.notes)
