"""What becomes of each effect on the way from one model to the next."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glmcore
from glmcore.diagnosis import effects_by_model
from glmcore.diagnosis.trail import TrailStep, effects_of, fate
from glmcore.explain.trail import Trail
from glmcore.preparation.columns import Columns

EARTHQUAKES = pd.read_csv(Path(__file__).parent / "reference/data/earthquakes.csv")


def trail(table, *specs):
    stops = [TrailStep(spec.formula, spec) for spec in specs]
    return Trail.of(stops, [effects_of(spec.fit(table)) for spec in specs], Columns(table), [])


@pytest.mark.parametrize(
    ("models", "word"),
    [
        ("+ +", "holds"),
        ("0 0", "never clear"),
        ("+ + 0", "no longer clear"),
        ("0 -", "now clear"),
        ("+ 0 -", "reversed"),
        ("+ 0 +", "wavers"),
        ("0 + 0", "wavers"),
        ("+ curved +", "wavers"),
        ("+ curved", "not one way"),
        ("0 curved", "now clear"),
        ("+ absent", "gone"),
        ("+ unknown", "has no interval"),
        ("unknown unknown", ""),
    ],
)
def test_the_fate_of_an_effect(models, word):
    signs = {"+": 1, "-": -1, "0": 0, "curved": 0}
    rows = [
        (signs.get(each, np.nan), each in ("+", "-", "curved"), None if each == "absent" else "y")
        for each in models.split()
    ]
    assert fate(pd.DataFrame(rows, columns=["sign", "matters", "response"])) == word


def test_an_effect_through_a_log_is_the_change_between_quartiles():
    """R's attenu: the slope of log(dist) has t = −19.236 on 179 degrees of freedom."""
    model = glmcore.fit("log(accel) ~ mag + log(dist)", EARTHQUAKES)
    row = effects_by_model([model]).set_index("column").loc["dist"]
    ends = EARTHQUAKES.dist.quantile([0.25, 0.75])
    near, far = (np.exp(-1.6488439 + 0.34301703 * EARTHQUAKES.mag - 0.90474625 * np.log(end)).mean() for end in ends)
    assert (row["from"], row["to"]) == pytest.approx(ends.tolist())
    assert row["estimate"] == pytest.approx(far - near, rel=1e-5)
    assert np.log(row["p_value"]) == pytest.approx(np.log(1.9731344e-45))
    assert (row["sign"], row["response"]) == (-1, "accel")


def test_a_falling_curve_stays_clear_under_every_shape():
    specs = (glmcore.ModelSpec(f"accel ~ mag + {x}", "gamma", "log") for x in ("dist", "log(dist)", "s(dist)"))
    found = trail(EARTHQUAKES, *specs)
    assert found.table.query("column == 'dist'")["sign"].tolist() == [-1] * 3
    assert found.conclusions() == "the same effects are clear"


def test_a_u_shape_still_matters():
    age = np.r_[np.linspace(20, 60, 190), np.linspace(70, 80, 10)]
    bottom = np.quantile(age, [0.25, 0.75]).mean()
    table = pd.DataFrame({"age": age, "y": (age - bottom) ** 2 / 100 + np.resize([-1, 1, 1, -1], 200)})
    found = trail(table, glmcore.ModelSpec("y ~ age"), glmcore.ModelSpec("y ~ age + I(age^2)"))
    assert found.conclusions() == "age still matters, though not clearly in one direction"


def test_intervals_widen_by_the_root_of_the_dispersion():
    table = pd.DataFrame({"arm": list("ab") * 200, "y": np.resize([0, 0, 8, 16], 400)})
    found = trail(table, glmcore.ModelSpec("y ~ arm", "poisson"), glmcore.ModelSpec("y ~ arm", "quasipoisson"))
    assert found.widening() == f"{np.sqrt((4 + 8) / 2 * 400 / 398):.1f} times as wide"
