"""Scripts read dates and labels from the user's own file, repeat the steps on them, and print the page's numbers."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scripts import run_scripts
from studies import read

from glmcore.export.analysis import FittedAnalysis
from glmcore.export.contents import coefficient_table
from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.preparation.reshaping import lengthening
from glmcore.preparation.steps import Convert, DatePart, Derive, Filter, SetMissing, ToDate

pytestmark = pytest.mark.skipif(not shutil.which("Rscript"), reason="There is no Rscript on PATH.")
_random = np.random.default_rng(2)
VISITS = pd.DataFrame(
    {
        "y": _random.normal(size=60).round(3),
        "day": pd.Series(pd.date_range("2023-12-05", periods=60, freq="3D")).mask(np.arange(60) == 7),
        "at": pd.date_range("2024-03-29 22:10", periods=60, freq="97min"),
        "město": ["Plzeň", "Třebíč", "České Budějovice"] * 20,
    }
)
WRITE_IN_R = """
library(haven)
d <- read.csv("visits.csv", encoding = "UTF-8")[1:3]
d$day <- as.Date(d$day); d$at <- as.POSIXct(d$at, "UTC")
write_xpt(d, "t.xpt"); write_sas(d, "t.sas7bdat")
d$arm <- labelled(rep(1:3, 20), c(placebo = 1L, low = 2L, high = 3L))
write_dta(d, "t.dta")
d$age <- labelled_spss(c(999, 20 + 1:59 %% 7), c(refused = 999), na_values = 999)
d$sex <- labelled(rep(c("m", "f", "f", "m", NA), 12), c(Male = "m", Female = "f"))
write_sav(d, "t.sav")
attr(d$at, "tzone") <- "Europe/Paris"
saveRDS(d, "t.rds")
"""
TREND = ModelSpec("y ~ day + at", ranges=(Range("day", 19_700, 19_860),), without=("3",))
CALENDAR = (DatePart("year", "day", "year"), DatePart("month", "day", "month"), DatePart("weekday", "at", "weekday"))


def csv(table, **options):
    return table.to_csv(index=False, **options).encode()


def cases(folder):
    """By name: the data, the model, the steps, and the languages that read the file itself."""
    for name, pattern in {
        "day first": "%d/%m/%Y %H:%M",
        "short": "%m/%d/%y %H:%M",
        "named": "%d %b %Y %I:%M %p",
    }.items():
        spelled = VISITS.assign(day=VISITS["day"].dt.strftime(pattern.partition(" %H")[0].partition(" %I")[0]))
        spelled["at"] = VISITS["at"].dt.strftime(pattern.replace("%y", "%Y"))
        yield name, read(f"{name}.csv", csv(spelled)), TREND, (), "R py"
    plain = read("visits.csv", csv(VISITS))
    (folder / "visits.csv").write_bytes(plain.content)
    subprocess.run(["Rscript", "-e", WRITE_IN_R], cwd=folder, check=True)
    for ending in ("rds", "sav", "dta", "xpt", "sas7bdat"):
        data = read(f"t.{ending}", (folder / f"t.{ending}").read_bytes())
        yield ending, data, ModelSpec("y ~ . - day + day"), CALENDAR[2:], "R py"
    VISITS.to_excel(book := io.BytesIO(), index=False, startrow=1)
    yield "workbook", read("t.xlsx", book.getvalue()), TREND, (), "R py"
    zoned = VISITS.assign(at=VISITS["at"].dt.tz_localize("UTC").dt.tz_convert("America/New_York"))
    by_clock = ModelSpec('y ~ at + weekday + (at > "2024-03-31 12:00")')
    yield "offsets", read("offsets.csv", csv(zoned)), by_clock, CALENDAR, "R py"
    yield "copy", read("t.parquet", zoned.to_parquet()), by_clock, CALENDAR, "py"
    steps = (
        SetMissing("day", ("2023-12-08",)),
        Filter('day >= "2023-12-10" & !(day %in% c("2024-01-01", "2024-01-04"))'),
        Derive("since", 'day - as.Date("2023-01-01")'),
        *CALENDAR,
    )
    yield "steps", plain, ModelSpec("y ~ poly(since, 2) + month + I(as.Date(at) - min(day))"), steps, "R py"
    few = read(
        "few.csv", csv(VISITS.assign(day=np.tile(VISITS["day"][:4], 15), other=np.repeat(VISITS["day"][:3], 20).array))
    )
    levels = ModelSpec('y ~ relevel(factor(day), ref = "2023-12-08") + other')
    yield "levels", few, levels, (Convert("other", "nominal"),), "R py"
    typed = VISITS.assign(
        day=VISITS["day"].dt.strftime("%d.%m.%Y").fillna("lost"),
        at=["5 Mar 2024", "2024-04-01", "lost", "17/4/2024"] * 15,
        serial=45_000 + np.arange(60) ** 2,
        digits=[20240105, 20240309, 20231130] * 20,
    )
    steps = tuple(ToDate(name) for name in ("day", "at", "serial", "digits"))
    yield "converted", read("typed.csv", csv(typed)), ModelSpec("y ~ . - město"), steps, "R py"
    czech = VISITS.to_csv(index=False, sep=";", decimal=",").encode("cp1250")
    yield "czech", read("czech.csv", czech), ModelSpec("y ~ město + day"), (), "R py"
    names, *rows = csv(VISITS).decode().splitlines()
    keys = ",".join(['"{""ImportId"":""Q""}"'] * 4)
    survey = [names, 'How much?,"When,\nroughly?",At what time?,Where?', keys, *rows, "", "Note: two people declined"]
    yield "survey", read("survey.csv", "\n".join(survey).encode()), TREND, (), "R py"
    wrapped = "\n".join(f'"{line}"' for line in (names, *rows))
    yield "wrapped", read("wrapped.csv", wrapped.encode()), TREND, (), ""
    wide = pd.DataFrame({f"{m}_{week}": _random.normal(size=12).round(2) for m in ("bp", "hr") for week in (0, 4, 12)})
    wide = wide.assign(pain_0=[*"abc"] * 4, pain_4=[*"bba"] * 4, pain_12=[*"cb", None] * 4, arm=[*"xy"] * 6)
    for name, table in {"long": wide, "long, named": wide.set_axis([f"p{i}" for i in range(12)])}.items():
        data = read(f"{name}.csv", table.to_csv(index=name != "long").encode())
        steps = (Filter("bp_0 > -1.5"), lengthening(data.original, wide.columns[:-1]))
        yield name, data, ModelSpec("bp ~ hr + pain + occasion + subject", without=("2.4", "p3.0")), steps, "R py"


def test_scripts_read_dates_labels_and_reshaped_tables(tmp_path):
    found = {name: (FittedAnalysis.fit(data, *rest), own) for name, data, *rest, own in cases(tmp_path)}
    scripts = run_scripts({name: analysis for name, (analysis, _) in found.items()}, tmp_path)
    for (name, ending), (script, printed, theirs) in scripts.items():
        analysis, readers = found[name]
        assert "Failed:" not in printed, (name, printed)
        assert script.reads_copy == (ending not in readers.split()), (name, ending)
        ours = coefficient_table(analysis).dropna(subset="estimate")
        for column in ("estimate", "std_error"):
            np.testing.assert_allclose(theirs[column], ours[column], rtol=1e-5, err_msg=f"{name}, {ending}")
