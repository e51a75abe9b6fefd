"""Read a table that is typed into a lesson as comma-separated lines."""

import pandas as pd

from glmcore.lessons.lesson import LineError
from glmcore.limits import HOSTED
from glmcore.reading import ReadOptions, read_bytes

NumberedLines = list[tuple[int, str]]


def parse_typed_table(lines: NumberedLines) -> pd.DataFrame:
    for number, text in lines[1:]:
        if '"' not in text + lines[0][1] and text.count(",") != lines[0][1].count(","):
            raise LineError(number, "This row and the table's first line differ in their number of commas.")
    content = "\n".join(text for _, text in lines).encode()
    return read_bytes(content, "table.csv", ReadOptions(decimal=".", dates="text"), HOSTED).table
