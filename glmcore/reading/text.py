"""Decode a file's bytes as text, and refuse text that is not a table."""

import codecs
import re
from itertools import groupby

from glmcore.errors import InputError
from glmcore.reading.numbers import is_number
from glmcore.reading.options import ReadJob

# What spreadsheets write, by Python's name. Rarer encodings would win some short files.
ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8 with a mark",
    "ascii": "Plain ASCII",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16 without a mark",
    "utf-32": "UTF-32",
    "cp1252": "Western European",
    "mac-roman": "Mac Roman",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "gb18030": "Simplified Chinese",
    "big5hkscs": "Traditional Chinese",
    "cp932": "Japanese",
    "cp949": "Korean",
}
_DOCUMENT = re.compile(r'\s*(<[!?a-zA-Z][^\n]*>\s*(<|\n)|\[?\s*\{\s*"|%PDF|\{\\rtf)')
_WORD = re.compile(r"[^\W\d_]+(?:[’'-][^\W\d_]+)?[,.;:!?]?")


def decode_text(content: bytes, job: ReadJob) -> str:
    import chardet

    encoding = job.options.encoding or chardet.detect(
        content, max_bytes=len(content), include_encodings=ENCODINGS, compat_names=False
    ).get("encoding")
    if encoding is None:
        raise InputError(f"{job.name} is not plain text. Save it as CSV, or set its encoding (such as utf-16-le).")
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        raise InputError(f"{job.name} is not text in {encoding}. Set its encoding, or save it as UTF-8 CSV.") from None
    job.record_used(encoding=(encoding := codecs.lookup(encoding).name))
    if not job.options.encoding and not encoding.startswith(("utf", "ascii")):
        at = next(re.finditer(r"[^\0-\x7f]|$", text)).start()
        before, after = (re.split(r'[\0-\x1f,;|"]', side) for side in (text[max(at - 15, 0) : at], text[at : at + 15]))
        name, sample = ENCODINGS.get(encoding, encoding), before[-1] + after[0]
        job.notes.append(f"Guessed the encoding as {name}, which gives “{sample}”. If that looks wrong, set another.")
    return text


def refuse_documents(top: str, job: ReadJob) -> None:
    if not top.strip():
        raise InputError(f"{job.name} is empty.")
    if _DOCUMENT.match(top[:4000]):
        raise InputError(f"{job.name} is a web page or a document (HTML, XML, JSON, PDF), not a table. Save it as CSV.")


def _is_sentence(line: str) -> bool:
    parts = line[:2000].split()
    words = sum(bool(_WORD.fullmatch(part)) for part in parts)
    has_stop = len(parts) > 3 and parts[-1].endswith((".", "!", "?")) and bool(_WORD.fullmatch(parts[-1]))
    return has_stop or (words > 3 and 3 * words >= 2 * len(parts))


def refuse_prose(lines: list[str], rows: list[list[str]], job: ReadJob) -> None:
    """Raise InputError if the text is mostly sentences, with no run of lines that split alike as a table's do."""

    def table_width(row: list[str]) -> int:
        """The row's number of cells, or 0 for a line that could be prose, where a space follows each comma."""
        numbers = sum(is_number(cell.strip()) for cell in row)
        if job.used.delimiter == " ":
            return len(row) if numbers and not re.search(r"[^\W\d][.!?]$", row[-1]) else 0
        return len(row) if numbers or (len(row) > 1 and not has_spaced_commas) else 0

    filled = [line.strip() for line in lines if line.strip()]
    has_spaced_commas = job.used.delimiter in (",", ";") and not any(re.search(r'[,;][^\s\d]|"[,;]', f) for f in filled)
    runs = (len(list(run)) for width, run in groupby(filter(None, rows), table_width) if width)
    is_table = max(runs, default=0) >= min(3, max(len(filled) - 1, 2))
    is_one_column = re.fullmatch(r'"?[\w.]+"?', filled[0]) and all(map(str.strip, lines[: len(filled)]))
    in_sentences = sum(len(line) for line in filled if _is_sentence(line))
    has_stops = any(re.search(r"\w[.!?](\s|$)", line) for line in filled)
    if not (is_table or is_one_column) and has_stops and 2 * in_sentences > sum(map(len, filled)):
        raise InputError(
            f"{job.name} reads as prose, not as a table: it starts with “{filled[0][:40]}”. "
            "Open a file with a column for each variable, or set the delimiter if this is one."
        )
