"""Find the header and the first row of data among the top rows of a sheet or a text file."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise, zip_longest

from glmcore.errors import InputError, counted, listing
from glmcore.reading.numbers import is_number
from glmcore.reading.options import ReadJob
from glmcore.reading.text_cells import MISSING_AMONG_NUMBERS, clean_name

TOP_ROWS = 200
PROFILE_ROWS = 30
MOST_LABEL_ROWS = 3
UNIT = re.compile(
    r"[(\[].*[)\]]|[%‰$€£]|°.?|.{1,6}/.{1,6}|[kcdmnµμu]?(g|m|l|L|s|mol|M|Pa|W|J|V|Hz)[23²³]?"
    r"|(year|yr|month|week|day|hour|hr|min|sec|count|unit|lb)s?|h|ha|ft|ppm|ppb|mmHg|kcal|bpm|USD|EUR"
)

Row = list[str]


@dataclass(frozen=True)
class Layout:
    names: Row  # "" for a column without a name
    first_data_row: int  # counted from 0


def count_filled(row: Row) -> int:
    return len(row) - row.count("")


def is_comment(row: Row) -> bool:
    first = next(filter(None, row), "")
    return first.startswith(("#", "```")) and first not in MISSING_AMONG_NUMBERS


def is_word(cell: str) -> bool:
    """Whether the cell is text: neither a number nor a sign for missing."""
    return cell not in MISSING_AMONG_NUMBERS and not is_number(cell)


class DataProfile:
    """Which columns are filled, numeric or text, judged from the rows furthest from any title."""

    def __init__(self, rows: list[Row]) -> None:
        rows = [row for row in rows if any(row) and not is_comment(row)] or rows
        lower = rows[len(rows) // 2 :][-PROFILE_ROWS:]
        columns = [list(filter(None, column)) for column in zip(*lower, strict=True)]
        self.filled = [place for place, cells in enumerate(columns) if 2 * len(cells) >= len(lower)]
        self.numeric = [at for at, cells in enumerate(columns) if sum(map(is_number, cells)) > sum(map(is_word, cells))]
        self.text = sorted(set(self.filled) - set(self.numeric))

    def has_only_words(self, row: Row) -> bool:
        """Whether the row has words, and no number, where the data have numbers."""
        cells = [row[place] for place in self.numeric]
        return any(map(is_word, cells)) and not any(map(is_number, cells))


def _guess_header(rows: list[Row], profile: DataProfile, spaced: bool) -> int:
    """The header's row number, or 0 for none. In a `spaced` file the words of a title look like column names."""
    candidates = [place for place, row in enumerate(rows) if any(row) and not is_comment(row)]
    wide = [place for place in candidates if 2 * count_filled(rows[place]) > len(profile.filled)]
    if not wide:
        return candidates[0] + 1 if candidates else 1
    header = wide[0]
    fullest = count_filled(rows[header])
    for place in wide[1:PROFILE_ROWS]:
        row, count = rows[place], count_filled(rows[place])
        complete = all(rows[header][column] for column in profile.filled[1:]) and not rows[header][0].endswith(":")
        if complete and profile.has_only_words(rows[header]) and any(map(is_number, row)):
            break  # the data have begun
        fuller = count > fullest and not complete
        set_apart = count >= fullest and (not any(rows[place - 1]) or rows[header][0].endswith(":"))
        under_title = spaced and count == len(profile.filled) and not all(map(UNIT.fullmatch, filter(None, row)))
        if (fuller and not profile.numeric) or (profile.has_only_words(row) and (fuller or set_apart or under_title)):
            header = place
        fullest = max(fullest, count)
    # Headings can be years, and so look like data.
    is_heading = header + 2 < len(rows) and profile.has_only_words(rows[header + 1])
    is_heading = is_heading and _has_names_below(rows[header], rows[header + 1], profile)
    if is_heading or not _is_data_row(rows[header], rows[header + 1 :], profile):
        while header + 2 < len(rows) and _has_names_below(rows[header], rows[header + 1], profile):
            header += 1
        return header + 1
    # A header may start with #, or leave columns unnamed as R does for row names.
    above = rows[header - 1] if header else []
    if is_comment(above):
        return header if count_filled(above) >= len(profile.filled) else 0
    return header if count_filled(above) > 1 or (any(above) and not above[profile.filled[0]]) else 0


def _has_names_below(headings: Row, row: Row, profile: DataProfile) -> bool:
    """Whether `row` names the columns under a heading that spans several, which is stored in the first of them."""
    passed = list(accumulate(map(bool, headings), initial=0))
    spans = (list(places) for count, places in groupby(profile.filled, lambda place: passed[place + 1]) if count)
    wide = [places for places in spans if len(places) > 1]
    names = [[row[place] for place in places] for places in wide]
    if not wide or any(len({*cells} - {""}) < len(cells) or all(map(UNIT.fullmatch, cells)) for cells in names):
        return False
    others = [row[place] for place in set(profile.filled).difference(*wide)]
    return (bool(others) and not any(others)) or profile.has_only_words(row)


def _with_headings(names: Row, headings: Row) -> Row:
    """The names, with the headings above them for those that are blank, or that mean little without them."""
    spread = list(accumulate(headings, lambda before, heading: heading or before, initial=""))[1:]
    is_header_too = any(heading and not name for name, heading in zip(names, headings, strict=False))
    under = Counter(name for name, _ in set(zip(names, spread, strict=False)))  # how many headings each stands under
    return [
        f"{over} {name}".strip() if name and (under[name] > 1 or (is_header_too and is_number(name))) else name or own
        for name, own, over in zip(names, headings, spread, strict=False)
    ]


def _is_data_row(row: Row, below: list[Row], profile: DataProfile) -> bool:
    cells = [row[place] for place in profile.numeric]
    if not any(map(is_number, cells)) or any(map(is_word, cells)):
        return False
    if len(cells) > 1 and cells == sorted(set(cells)) and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells):
        return False
    for place in profile.text:
        levels = Counter(other[place] for other in below if any(other))
        if row[place] not in levels and min(levels.values(), default=0) > 1:
            return False
    return not profile.filled or bool(row[profile.filled[0]])


def _is_units_row(row: Row, below: list[Row], profile: DataProfile) -> bool:
    labels = [(place, row[place]) for place in profile.text if row[place] not in ("", "-")]
    if not below or any(is_number(cell) or re.match(r"[<>≤≥~] ?\d|\d+[-/.]\d+[-/.]\d", cell) for cell in row):
        return False
    if any(other[place] == label for place, label in labels for other in below):
        return False
    cells = {row[place] for place in profile.numeric} - {""}
    words = set(filter(is_word, cells))
    if len(words) > 1 or any(word.startswith(("(", "[")) for word in words):
        return True
    if all(is_word(row[place]) for place in profile.numeric) and len(below) > 5:
        levels = (Counter(other[place] for other in below if other[place]) for place, _ in labels)
        if profile.numeric and any(min(counts.values(), default=0) > 1 for counts in levels):
            return True  # it has no number, and a level of its own where all others repeat
    # One word beside a label could as well be a first observation that failed.
    if any(not UNIT.fullmatch(label) for _, label in labels):
        return False
    return any(map(UNIT.fullmatch, words)) or (cells == {"-"} and len(profile.filled) > 1)


def _count_label_rows(rows: list[Row], profile: DataProfile) -> int:
    """How many rows under the header describe the columns. A survey's export has its questions, then their keys."""
    for count, row in enumerate(rows[: min(MOST_LABEL_ROWS, len(rows) - 1)], 1):
        if any(row) and all(re.match(r"""\{ ?["']ImportId""", cell) for cell in filter(None, row)):
            return count
    count = 0
    while count < min(MOST_LABEL_ROWS, len(rows)) and _is_units_row(rows[count], rows[count + 1 :], profile):
        # A second such row must be whole, or it could as well be a first observation that failed.
        if count and not all(is_word(rows[count][place]) for place in profile.numeric):
            break
        count += 1
    return count


def _pad_short_header(rows: list[Row], job: ReadJob) -> list[Row]:
    """Give an empty first name to a header that is one field short, as R's write.table leaves it."""
    places = [place for place, row in enumerate(rows) if any(row) and not is_comment(row)]
    if len(places) < 2:
        return rows
    header, body = rows[places[0]], [rows[place] for place in places[1:]]
    one_short = all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body)
    if one_short and job.used.delimiter == "," and all(row[0].isdecimal() for row in body):
        # Unless the labels count upwards, the extra cell is likelier to come from a decimal comma.
        one_short = all(int(row[0]) < int(after[0]) for row, after in pairwise(body))
    # Under a short title, the next row is the real header.
    if one_short and not DataProfile(body).has_only_words(body[0]) and len({row[0] for row in body}) == len(body):
        return [["", *row] if row is header else row for row in rows]
    return rows


def find_layout(top: list[Row], job: ReadJob) -> Layout:
    ragged = _pad_short_header([[clean_name(cell) for cell in row] for row in top], job)
    width = max(map(len, ragged), default=0)
    rows = [row + [""] * (width - len(row)) for row in ragged]
    if not any(map(any, rows)):
        raise InputError(f"{job.name} has no data{f' in the sheet {job.used.sheet}' if job.used.sheet else ''}.")
    profile = DataProfile(rows)
    spaced = job.used.delimiter == " "
    header = _guess_header(rows, profile, spaced) if job.options.header_row is None else job.options.header_row
    if header > len(rows):
        raise InputError(f"header_row is {header}, but {job.name} has only {counted(len(rows), 'row')}.")

    if header:
        names, start, titles = ragged[header - 1], header, header - 1
        if names and names[0] != "#" and spaced:
            names = [names[0].removeprefix("#"), *names[1:]]
        if job.options.header_row is None and any(map(is_number, names)):
            job.notes.append(f"Line {header} is read as the header, although it holds numbers.")
        while titles and not spaced and count_filled(above := rows[titles - 1]) > 1 and not is_comment(above):
            if (fuller := _with_headings(names, above)) == names:
                break
            names, titles = fuller, titles - 1
        if titles < header - 1:
            job.notes.append(f"Read the column names from lines {titles + 1} to {header}.")
    else:
        names = []
        start = next((place for place, row in enumerate(rows) if count_filled(row) >= min(2, len(profile.filled))), 0)
        start = next((place for place in range(start, len(rows)) if not is_comment(rows[place])), start)
        job.notes.append("No line is read as a header, so the columns are called V1, V2 and so on.")
    if skipped := [" ".join(filter(None, row)) for row in rows[: titles if header else start] if any(row)]:
        job.notes.append(f"Skipped {counted(len(skipped), 'line')} above the table, starting with “{skipped[0][:60]}”.")

    units = job.options.units_row
    labels = _count_label_rows(rows[start:], profile) if header and units is not False else 0
    units = bool(labels) if units is None else units
    if units and start < len(rows):
        lines = f"lines {start + 1} to {start + labels}" if labels > 1 else f"line {start + 1}"
        shown = listing(cell[:40] for cell in rows[start] if cell)
        job.notes.append(f"Skipped {lines} as units or labels under the header: {shown}.")
        names = [name or unit for name, unit in zip_longest(names, rows[start][: len(names)], fillvalue="")]
        start += max(labels, 1)
    job.record_used(header_row=header, units_row=units)
    return Layout(names, start)
