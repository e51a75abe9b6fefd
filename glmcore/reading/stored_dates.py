"""Convert the numbers that SPSS, Stata and SAS store for dates, which only a display format marks as such."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from glmcore.formula.dates import SECONDS_A_DAY
from glmcore.support.arrays import Floats


class TimeScale(NamedTuple):
    seconds: float  # in one stored unit
    origin: str | None  # None for a duration or a time of day


_WIDTH = r"\d*\.?\d*"
_SAS_DATES = (
    "DATE|DAY|DOWNAME|JULDAY|JULIAN|MINGUO|MONNAME|MONTH|MONYY|NENGO|QTRR?|WEEK(DAT[EX]|DAY|[UVW])|WORDDAT[EX]|YEAR"
    "|YYMON|YYWEEK[UVW]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(B|E|IS)8601DA|NLDATE[A-Z]*"
    "|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
)
_SAS_MOMENTS = (
    "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601(D[NTXZ]|LX)|NLDATM[A-Z]*|[A-Z]{3}DFDT"
)
_SAS = {
    f"({_SAS_DATES}){_WIDTH}": TimeScale(SECONDS_A_DAY, "1960-01-01"),
    f"({_SAS_MOMENTS}){_WIDTH}": TimeScale(1, "1960-01-01"),
    f"(TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(B|E|IS)8601(T[MXZ]|LZ)|NLTIM(E|AP)){_WIDTH}": TimeScale(1, None),
}
# By pyreadstat's reader. The first pattern that matches a display format gives its scale.
_SCALES = {
    "read_sas7bdat": _SAS,
    "read_xport": _SAS,
    "read_sav": {
        f"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR){_WIDTH}": TimeScale(1, "1582-10-14"),
        f"[DM]?TIME{_WIDTH}": TimeScale(1, None),
    },
    "read_dta": {
        "%-?T?D.*": TimeScale(SECONDS_A_DAY, "1960-01-01"),
        r"%-?TC(HH|MM|S|[AP]\.?M|[\W_])+": TimeScale(0.001, None),
        "%-?TC.*": TimeScale(0.001, "1960-01-01"),
    },
}
_STATA_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}


def seconds_to_dates(seconds: Floats) -> pd.Series:
    """Seconds from 1970 as dates. One that is thousands of years away is missing."""
    is_known = np.isfinite(seconds) & (np.abs(seconds) < 2.6e11)
    micros = np.rint(np.where(is_known, seconds, 0) * 1e6).astype("int64")
    return pd.Series(micros.astype("M8[us]")).where(is_known)


def stored_times(numbers: Floats, display: str, reader: str) -> pd.Series | None:
    """The numbers as dates, or as seconds for a duration. None if the display format is not one of time."""
    if reader == "read_dta" and (period := re.match(r"%-?t([wmqh])", display)):
        return _period_starts(numbers, _STATA_PERIODS_A_YEAR[period[1]])
    scale = next((scale for form, scale in _SCALES[reader].items() if re.fullmatch(form, display.upper())), None)
    if scale is None:
        return None
    if scale.origin is None:
        return pd.Series(numbers / (1 / scale.seconds))
    seconds = (np.floor(numbers) if scale.seconds == SECONDS_A_DAY else numbers) * scale.seconds
    return seconds_to_dates(seconds + np.datetime64(scale.origin, "s").astype("int64"))


def _period_starts(numbers: Floats, each_year: int) -> pd.Series:
    """The first day of each of Stata's weeks, months, quarters or half-years, which it counts from 1960."""
    is_known = np.abs(numbers) < 10_000 * each_year
    years, periods = np.divmod(np.floor(np.where(is_known, numbers, 0)).astype("int64"), each_year)
    months, days = (0, 7 * periods) if each_year == 52 else (periods * 12 // each_year, 0)
    starts = (12 * (years - 10) + months).astype("M8[M]").astype("M8[D]").astype("int64") + days
    return seconds_to_dates(np.where(is_known, starts * SECONDS_A_DAY, np.nan))
