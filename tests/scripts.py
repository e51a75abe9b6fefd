"""Run exported scripts, in one process for each language, in a folder that holds only their data."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from driving import ROOT

from glmcore import statistics
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.contents import coefficient_table
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.export.scripts.r_pooling import filled_values_file, filled_values_name
from glmcore.export.scripts.reading_plan import plain_copy

RUN_R = """
for (path in list.files(pattern = "^script.*[.]R$")) {
  own <- new.env()
  printed <- tryCatch(capture.output(source(path, own)), error = function(e) paste("Failed:", conditionMessage(e)))
  writeLines(printed, paste0(path, ".txt"))
  if (!is.null(own$results)) write.csv(own$results, paste0(path, ".csv"))
}
"""
RUN_PYTHON = """
import contextlib, pathlib, runpy, sys, traceback
for path in sorted(pathlib.Path().glob("script*.py"), key=lambda path: "import glmcore" in path.read_text()):
    if "import glmcore" in path.read_text():
        sys.path.insert(0, sys.argv[1])
    with open(f"{path}.txt", "w") as file, contextlib.redirect_stdout(file):
        try:
            runpy.run_path(str(path))["results"].to_csv(f"{path}.csv")
        except Exception:
            print("Failed:", traceback.format_exc())
"""


def run_scripts(analyses, folder):
    """By name and ending: the script, what it printed, and its table of results."""
    scripts = {}
    for i, (name, analysis) in enumerate(analyses.items()):
        for ending, write in (("R", r_script), ("py", python_script)):
            script, path = write(analysis), folder / f"script{i}.{ending}"
            scripts[name, ending] = script, path
            path.write_text(script.text, "utf-8")
            content = plain_copy(analysis.data)[1] if script.reads_copy else analysis.data.content
            (folder / script.reads).write_bytes(content)
            if analysis.model.imputation:
                (folder / f"filled{i}.csv").write_text(filled_values_file(analysis), "utf-8")
                path.write_text(script.text.replace(filled_values_name(analysis), f"filled{i}.csv"), "utf-8")
    commands = [
        [sys.executable, "-c", RUN_PYTHON, str(ROOT)],
        *[["Rscript", "-e", RUN_R]] * bool(shutil.which("Rscript")),
    ]
    settings = os.environ | {"LC_ALL": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": ""}
    for process in [subprocess.Popen(command, cwd=folder, env=settings) for command in commands]:
        assert process.wait(300) == 0
    return {key: (script, *_output(path)) for key, (script, path) in scripts.items()}


def _output(path):
    printed, results = (path.with_name(f"{path.name}.{ending}") for ending in ("txt", "csv"))
    table = pd.read_csv(results, index_col=0) if results.exists() else None
    return printed.read_text("utf-8") if printed.exists() else "Failed: it was not run", table


def disagreement(analysis, script, printed, theirs):
    """How a script's output departs from the page. Empty if it does not."""
    if "Failed:" in printed:
        return printed[printed.index("Failed:") :].strip().splitlines()[-1]
    if "the usual large-sample errors" in script.text:
        analysis = FittedAnalysis.fit(analysis.data, replace(analysis.spec, inference="large_sample"), analysis.steps)
    model, in_r = analysis.model, " <- " in script.text
    ours = coefficient_table(analysis).dropna(subset="estimate")[theirs.columns]
    theirs = theirs.dropna(subset="estimate")  # glmcore lists a column that repeats others
    if len(theirs) != len(ours) or not (in_r or theirs.index.tolist() == ours.index.tolist()):
        return f"It has the rows {theirs.index.tolist()}."
    if "ordinal::clm" in script.text:  # clm puts the thresholds first
        theirs = theirs.iloc[np.roll(np.arange(len(theirs)), 1 - len(model.categories))]
    # Searches and numerical derivatives leave fewer digits than IRLS does.
    tolerance = 1e-4 if model.glm and not model.smooths else 5e-3 if in_r else 1e-3
    tolerance = 0.1 if "figures differ a little" in " ".join(script.text.replace("#", "").split()) else tolerance
    apart = (theirs.to_numpy() - ours).abs().mask(theirs.isna().to_numpy() & ours.isna(), 0)
    gaps = apart.div(ours["std_error"], axis=0).assign(p_value=apart["p_value"]).max(skipna=False) / tolerance
    gaps = gaps if len(ours) else gaps.fillna(0)
    checked = dict(gaps[["estimate", "std_error", "p_value"]])
    if "# Wald intervals" not in script.text:  # R interpolates a profile
        checked |= dict(gaps[["conf_low", "conf_high"]] * (min(tolerance / 1e-2, 1) if in_r else 1))
    figures = re.findall(r"^(Deviance|AIC|Theta|Sigma|Phi|Concordance): (\S+)", printed, re.MULTILINE)
    if not (figures or model.spec.weighting == "sampling" or model.is_mixed or model.imputation):
        return "It prints no deviance or AIC."
    for label, value in figures:
        wanted, got = statistics(model)[label.lower()], float(value.replace("NA", "nan"))
        checked[label] = 0 if got == wanted else abs(got - wanted) / (1 if label == "Phi" else abs(wanted)) / tolerance
    return ", ".join(f"{name} is off by {gap * tolerance:.2g}" for name, gap in checked.items() if not gap < 1)
