"""Wide to long."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from glmcore.errors import InputError
from glmcore.limits import HOSTED
from glmcore.preparation.reshaping import lengthening
from glmcore.preparation.steps import prepare, starting_table, steps_from_dicts, steps_to_dicts

WIDE = starting_table(
    pd.DataFrame({"arm": ["x", "y"], "bp_0": [1, 2], "bp_4": [3, np.nan], "hr_0": ["b", "c"], "hr_4": ["a", "b"]})
)
STEP = lengthening(WIDE, ["bp_0", "bp_4", "hr_0", "hr_4"])


def test_each_row_becomes_one_for_each_occasion():
    long = prepare(WIDE, steps_from_dicts(steps_to_dicts([STEP])))
    assert long.index.tolist() == ["1.0", "1.4", "2.0", "2.4"]
    assert long.astype(object).fillna("-").to_dict("list") == {
        "subject": ["1", "1", "2", "2"],
        "arm": ["x", "x", "y", "y"],
        "occasion": [0, 4, 0, 4],
        "bp": [1, 3, 2, "-"],
        "hr": ["b", "a", "c", "b"],
    }
    assert long["hr"].cat.categories.tolist() == ["a", "b", "c"]


def test_it_agrees_with_melt():
    draw = np.random.default_rng(0)
    for _ in range(20):
        wide = pd.DataFrame(draw.normal(size=draw.integers(2, 7, 2))).add_prefix("week").rename_axis("id").reset_index()
        long = lengthening(wide, wide.columns[1:]).apply(wide)
        melted = wide.melt("id", var_name="week").sort_values("id", kind="stable")
        np.testing.assert_array_equal(long, melted.assign(week=melted["week"].str[4:].astype(float)))


@pytest.mark.parametrize(
    ("columns", "measures", "occasions"),
    [
        ("before after", ["value"], ("before", "after")),
        ("score.pre score.post", ["score"], ("pre", "post")),
        ("t1_bp t1_hr t2_bp t2_hr", ["bp", "hr"], ("t1", "t2")),
        ("2019 2020 2021", ["value"], ("2019", "2020", "2021")),
        ("bp1 bp2 hr1", ["value"], ("bp1", "bp2", "hr1")),
    ],
)
def test_names_give_the_measures_and_occasions(columns, measures, occasions):
    step = lengthening(pd.DataFrame(columns=columns.split()), columns.split())
    assert ([name for name, _ in step.measures], step.occasions) == (measures, occasions)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lengthening(WIDE, ["bp_0", "hr_4"]), "different kinds"),
        (lengthening(WIDE, ["bp_0"]), "two or more"),
        (lengthening(WIDE, ["bp_0", "gone"]), "no column called gone"),
        (replace(STEP, name="arm"), "two columns called arm"),
        (replace(STEP, occasions=("1", "1")), "one for each occasion"),
    ],
)
def test_refusals_name_the_cause(step, cause):
    with pytest.raises(InputError, match=cause):
        step.apply(WIDE)


def test_a_long_table_past_the_limit_is_never_built():
    with pytest.raises(InputError, match="would have 4 rows"):
        prepare(WIDE, [STEP], replace(HOSTED, rows=3))
