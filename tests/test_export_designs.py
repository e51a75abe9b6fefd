"""The exports of censored, matched and correlated models: scripts, methods, tables and report."""

import os
import shutil
from functools import cache

import pytest
import sweep
from scripts import disagreement, run_scripts
from studies import read

from glmcore import InputError, ModelSpec
from glmcore.export import command, contents
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.crosscheck import cross_check
from glmcore.export.document import Figure, Grid
from glmcore.export.methods import methods_paragraph
from glmcore.export.report import build_report
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.preparation.steps import Filter

TIED = "Surv(ceiling(3 * cost), ended)"
# By name: the formula, the options, and the function of R that fits it.
CASES = {
    "start": (
        "Surv(floor(cost), ceiling(3 * cost), ended + 1) ~ x * strata(arm) + offset(v)",
        {"family": "cox"},
        "coxph",
    ),
    "no predictors": (f"{TIED} ~ 1", {"family": "cox"}, "coxph"),
    "leverage": (f"{TIED} ~ x + choice + strata(arm)", {"family": "cox", "weights": "w", "covariance": "HC3"}, "coxph"),
    "clusters": (f"{TIED} ~ x", {"family": "cox", "weights": "v", "cluster": "site", "covariance": "HC0"}, "coxph"),
    "matched": ("cured ~ x + year + strata(person)", {"family": "binomial", "cluster": "site"}, "clogit"),
    "limits": (f"{sweep.LIMITED[2]} ~ x", {"covariance": "HC1"}, "survreg"),
    "floor": (f"{sweep.LIMITED[0]} ~ x", {"dispersion": "~ arm"}, "maximise"),
    "weeks": ("level ~ ns(x, 2) + choice + offset(v)", {"correlation": "ar1(week | site)"}, "gls"),
    "days": ("level ~ income + x", {"correlation": "ar1(day | site)", "weights": "v"}, "gls"),
    "visits": ("level ~ x", {"correlation": "unstructured(visit | person)", "method": "ml", "weights": "v"}, "gls"),
    "groups": ("level ~ x + (1 | site)", {"correlation": "ar1(visit | person)"}, "lme"),
}


@cache
def data():
    """Shuffled rows, in which the first level of `choice` is only where `x` is missing."""
    table = sweep.table().sample(frac=1, random_state=1)
    table.loc[table["x"].isna(), "choice"] = "A"
    return read("trial.csv", table.to_csv(index=False).encode())


def fitted(formula, **options):
    return FittedAnalysis.fit(data(), ModelSpec(formula, **options))


def test_the_scripts_print_the_numbers_of_the_page(tmp_path):
    if not shutil.which("Rscript"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Rscript on PATH.")
    rows = {"ranges": {"years": (0.82, 1.3)}, "without": (2, 11)}
    analyses = {
        name: FittedAnalysis.fit(data(), ModelSpec(formula, **options, **rows), (Filter("trials != 5"),))
        for name, (formula, options, _) in CASES.items()
    }
    for (name, ending), (script, *output) in run_scripts(analyses, tmp_path).items():
        assert not disagreement(analyses[name], script, *output), (name, ending)
        assert ending == "py" or f"fit <- {CASES[name][2]}(" in script.text
        assert ("sm.PHReg" in script.text) == (ending == "py" and name == "start")
    assert cross_check(analyses["start"].model).agrees


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        (f"{TIED} ~ x + (1 | site)", {"family": "weibull"}, "no censored likelihood"),
        (f"{sweep.LIMITED[1]} ~ x + (1 | site)", {}, "no censored likelihood"),
        ("cover ~ x + (1 | site)", {"family": "beta", "cluster": "site"}, "clubSandwich"),
    ],
)
def test_where_r_lacks_the_model_the_reason_is_given(formula, options, reason):
    analysis = fitted(formula, **options)
    with pytest.raises(InputError, match=reason):
        r_script(analysis)
    with pytest.raises(InputError, match=r"statsmodels has no [^.]*\.$"):
        cross_check(analysis.model)
    assert "glmcore.fit(" in python_script(analysis).text


def test_a_cox_report_has_its_events_curves_and_tests():
    analysis, rows = fitted(f"{TIED} ~ x + strata(arm)", family="cox"), data().original.dropna()
    told, ended = methods_paragraph(analysis), rows["ended"].sum()
    assert f"{ended} events" in told and f"{len(rows) - ended} rows censored" in told and "link" not in told
    assert "Efron" in told and "2 strata of arm" in told and "Wald intervals" in told
    assert {"Kaplan–Meier by arm", "Proportional hazards tests"} <= contents.table_makers(analysis).keys()
    captions = " ".join(block.caption for block in build_report(analysis).blocks if isinstance(block, Grid | Figure))
    assert "Kaplan–Meier" in captions and "same at all times" in captions and "fitted mean" not in captions


def test_the_methods_count_the_informative_sets_and_the_rows_at_each_limit():
    rows = data().original
    mixed = (rows.groupby("person")["cured"].nunique() > 1).sum()
    told = methods_paragraph(fitted("cured ~ years + strata(person)", family="binomial"))
    assert f"100 matched sets of person, of which {mixed} carried" in told and "exact conditional" in told
    told = methods_paragraph(fitted(f"{sweep.LIMITED[2]} ~ years"))
    assert f"floor of 6 in {(rows['height'] < 6).sum()} rows" in told
    assert f"ceiling of 7 in {(rows['height'] > 7).sum()} rows" in told


def test_the_methods_of_correlated_rows_follow_the_options():
    formula, term = "level ~ x + (1 | site)", "ar1(visit | person)"
    told = methods_paragraph(fitted(formula, correlation=term))
    assert all(part in told for part in ("AR(1)", "week 2, week 4 and week 12", "REML", "Kenward", "Satterthwaite"))
    assert "profile" not in told
    told = methods_paragraph(fitted("level ~ x", correlation=term, method="ml", inference="large_sample"))
    assert "REML" not in told and "Kenward" not in told and "Satterthwaite" in told


def test_the_command_takes_a_correlation(tmp_path):
    (source := tmp_path / "trial.csv").write_bytes(data().content)
    options = ["--correlation", "unstructured(visit | person)", "--method", "ml", "-o", str(tmp_path / "r.html")]
    command.main([str(source), "--formula", "level ~ 1", *options])
    assert all(part in (tmp_path / "r.html").read_text("utf-8") for part in ("unstructured covariance", "each visit"))
