"""Numbers, p-values, intervals and durations formatted for people to read."""

import math
from collections.abc import Callable
from functools import partial

from glmcore.formula.dates import PERIODS, Calendar, period_name

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
MISSING = "–"


def number(value: float, digits: int = 3) -> str:
    """Format to `digits` significant figures, without rounding away a whole number's own digits."""
    if math.isnan(value):
        return MISSING
    sign, size = "−" if value < 0 else "", abs(value)
    if size in (0, math.inf):
        return sign + ("∞" if size else "0")
    mantissa, exponent = f"{size:.{digits - 1}e}".split("e")
    power = int(exponent)
    if -4 <= power < 7:
        return f"{sign}{size:,.{max(digits - 1 - power, 0)}f}"
    return f"{sign}{mantissa}×10{str(power).translate(_SUPERSCRIPTS)}"


def short(value: float, digits: int = 6) -> str:
    """Format a setting, such as a step, without trailing zeros."""
    body, times, power = number(value, digits).partition("×")
    return (body.rstrip("0").rstrip(".") if "." in body else body) + times + power


def cell_value(value: float, digits: int = 6) -> str:
    """Format one of a column's values. Four digits go without a separator, so that years read as years."""
    return short(value, digits).replace(",", "" if abs(value) < 10_000 else ",")


def format_value(value: float | str, calendar: Calendar | None, digits: int = 6) -> str:
    """Format a value of a column, whether it is a level, a date or a number."""
    return value if isinstance(value, str) else calendar.text(value) if calendar else short(value, digits)


def duration(days: float) -> str:
    """Format days as, say, '3.25 weeks', in the longest period that they hold twice."""
    fitting = (name for name, length in PERIODS.items() if 2 * length <= days)
    name = max(fitting, key=PERIODS.__getitem__, default="minute")
    return f"{short(days / PERIODS[name], 3)} {name}s"


def step_size(step: float, calendar: Calendar | None) -> str:
    """Format a step to follow 'per': 10, or for a date a period such as 'week'."""
    return period_name(step) or duration(step) if calendar else short(step)


def fixed(value: float, decimals: int = 1) -> str:
    """Format to a fixed number of decimals, for figures that are compared by their difference, as AICs are."""
    return f"{value:z,.{decimals}f}".replace("-", "−") if abs(value) < 1e9 else number(value, 4)


def ratio(value: float) -> str:
    """Format a ratio with enough digits to tell it from 1."""
    gap = abs(value - 1)
    decimals = min(max(-math.floor(math.log10(gap)), 3), 6) if 0 < gap < 0.1 else 0
    return f"{value:.{decimals}f}" if decimals else number(value)


def p_value(value: float) -> str:
    """Format a p-value for a table, as '0.032' or '<0.001'."""
    if math.isnan(value):
        return MISSING
    return "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def p_phrase(value: float) -> str:
    """Format a p-value for a sentence, as 'p = 0.032' or 'p < 0.001'."""
    text = p_value(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def percent(share: float) -> str:
    return f"{short(100 * share, 4)}%"


def interval(low: float, high: float, write: Callable[[float], str] = number) -> str:
    """Format as 'low to high', with more digits where the usual ones would make both ends the same."""
    if math.isnan(low) and math.isnan(high):
        return ""
    if math.isnan(low) or math.isnan(high):  # a limit that the search did not find
        return " to ".join("?" if math.isnan(end) else write(end) for end in (low, high))
    writers: list[Callable[[float], str]] = [write, *(partial(number, digits=digits) for digits in range(4, 9))]
    write = next((each for each in writers if each(low) != each(high) and len(each(low)) >= len(write(low))), write)
    return f"{write(low)} to {write(high)}"
