"""The tables and figures that were added to a report, as a saved analysis holds them."""

import base64
import io
from dataclasses import dataclass

from PIL import Image


@dataclass(frozen=True)
class SavedTable:
    caption: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    right_aligned: tuple[bool, ...]
    key_columns: int

    @property
    def is_whole(self) -> bool:
        widths = {len(self.header), len(self.right_aligned), *map(len, self.rows)}
        return len(widths) == 1 and 0 <= self.key_columns <= len(self.header) > 0


@dataclass(frozen=True)
class SavedFigure:
    """A chart as its picture. Its specification is not kept, as one from a stranger's file could load any address."""

    description: str
    png: str  # in base 64

    @property
    def is_whole(self) -> bool:
        try:
            Image.open(io.BytesIO(base64.b64decode(self.png)), formats=["PNG"]).verify()
        except Exception:  # Pillow fails in many ways
            return False
        return True


@dataclass(frozen=True)
class SavedExhibit:
    """The fields of an `Exhibit` that a report prints."""

    title: str
    content: SavedTable | SavedFigure
    lead: str = ""
    notes: tuple[str, ...] = ()
    source: str = ""
    model: str = ""
    is_of_earlier_data: bool = False
    calls: tuple[str, ...] = ()
