"""Run exported scripts, in one process for each language, in a folder that holds only their data."""

import os
import shutil
import subprocess
import sys

import pandas as pd
from driving import ROOT

from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.export.scripts.source import plain_copy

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
