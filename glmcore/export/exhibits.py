"""A table or a chart as a page showed it, to be saved alone or added to a report."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from glmcore.charts.base import Chart
from glmcore.export.document import Block, Figure, Grid, Heading, Paragraph
from glmcore.export.figure_options import FigureOptions
from glmcore.export.files import CHART_FORMATS, TABLE_FORMATS, chart_file, fits_format, grid_file, table_file
from glmcore.export.pictures import Picture, render_chart
from glmcore.saving.report_items import SavedExhibit, SavedFigure, SavedTable

MOST_REPORTED_ROWS = 300


@dataclass(frozen=True, eq=False)
class Exhibit:
    title: str
    content: Grid | Chart | Picture
    figures: pd.DataFrame | None = None  # behind a grid, with every digit
    lead: str = ""  # a sentence that sums it up
    notes: Sequence[str] = ()
    height: int = 340  # of a chart
    source: str = ""  # the model that it came from, in words
    model: str = ""  # the same, by `model_identity`
    is_of_earlier_data: bool = False  # whether its file has since been corrected, or read in another way
    calls: tuple[str, ...] = ()  # of `glmcore` that give its figures, as JSON, for the scripts

    @classmethod
    def of_table(cls, title: str, table: pd.DataFrame) -> "Exhibit":
        grid = Grid.of(table.iloc[:MOST_REPORTED_ROWS], title)
        notes = [f"The first {len(grid.rows)} of {len(table):,} rows."] if len(table) > len(grid.rows) else []
        return cls(title, grid, notes=notes)

    @classmethod
    def from_saved(cls, saved: SavedExhibit) -> "Exhibit":
        content: Grid | Picture
        if isinstance(kept := saved.content, SavedFigure):
            content = Picture(base64.b64decode(kept.png), kept.description)
        else:
            rows = list(map(list, kept.rows))
            content = Grid(kept.caption, list(kept.header), rows, list(kept.right_aligned), kept.key_columns)
        entries: dict[str, Any] = vars(saved) | {"content": content}
        return cls(**entries)

    def to_saved(self) -> SavedExhibit:
        content: SavedTable | SavedFigure
        if isinstance(own := self.content, Grid):
            rows = tuple(map(tuple, own.rows))
            content = SavedTable(own.caption, tuple(own.header), rows, tuple(own.right_aligned), own.key_columns)
        else:
            png = own.png if isinstance(own, Picture) else render_chart(own, "png", *self._figure(own).size)
            content = SavedFigure(own.description, base64.b64encode(png).decode())
        origin = self.source, self.model, self.is_of_earlier_data, self.calls
        return SavedExhibit(self.title, content, self.lead, tuple(self.notes), *origin)

    def _figure(self, chart: Chart | Picture) -> Figure:
        return Figure([chart], chart.description, self.height)

    @property
    def block(self) -> Grid | Figure:
        """The exhibit as a part of a document."""
        return self.content if isinstance(self.content, Grid) else self._figure(self.content)

    def repeats(self, other: "Exhibit") -> bool:
        """Whether both show the same thing, from the same model and data."""
        ours, theirs = ((e.name, e.model, e.is_of_earlier_data, e.lead, *e.notes) for e in (self, other))
        if ours == theirs and isinstance(self.content, Chart) and isinstance(other.content, Chart):
            return repr(self.content.to_dict()) == repr(other.content.to_dict())  # as text, so that NaN equals NaN
        return ours == theirs and self.content == other.content

    def foreign_origin(self, model: str) -> str:
        """Where it is from, unless that is this model or a comparison, on the present data."""
        if self.is_of_earlier_data:
            return "an earlier copy of the data"
        return "" if self.model in ("", model) else "another model"

    @property
    def name(self) -> str:
        return f"{'Table' if isinstance(self.content, Grid) else 'Chart'}: {self.title}"

    @property
    def formats(self) -> dict[str, str]:
        if isinstance(self.content, Chart):
            return CHART_FORMATS
        shape = (0, 0) if self.figures is None else self.figures.shape
        return {kind: label for kind, label in TABLE_FORMATS.items() if kind != "xlsx" or fits_format(shape, kind)}

    def file(self, kind: str, options: FigureOptions | None = None) -> bytes:
        """The bytes of a file. Word and LaTeX have a table as it is shown, and CSV and Excel the numbers behind it."""
        if isinstance(self.content, Chart):
            return chart_file(self.content, kind, height=max(self.height, 340), options=options)
        assert isinstance(self.content, Grid)  # a picture is only ever in a report
        if kind in ("docx", "tex"):
            return grid_file(self.content, kind, " ".join(self.notes))
        shown = pd.DataFrame(self.content.rows, columns=pd.Index(self.content.header))
        return (
            table_file(shown, kind, self.title)
            if self.figures is None
            else table_file(self.figures, kind, self.title, shown)
        )


def further_results(exhibits: Sequence[Exhibit], model: str) -> Iterator[Block]:
    """A report's section for these exhibits. Those that are not of this model and data stand under their origin."""
    if exhibits:
        yield Heading("Further results")
    groups: dict[tuple[bool, str], list[Exhibit]] = {(False, model): []}
    for exhibit in exhibits:
        groups.setdefault((exhibit.is_of_earlier_data, exhibit.model), []).append(exhibit)
    for group in filter(None, groups.values()):
        if origin := group[0].foreign_origin(model):
            yield from (Heading(f"From {origin}", 2), Paragraph(group[0].source or "Models compared."))
        elif not group[0].model:
            yield Heading("Models compared", 2)
        said = ""
        for exhibit in group:
            if exhibit.lead not in said:
                yield Paragraph(said := exhibit.lead)
            yield exhibit.block
            yield from [Paragraph(" ".join(exhibit.notes), style="note")] * bool(exhibit.notes)
