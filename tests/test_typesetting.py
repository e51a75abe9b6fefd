"""Exports as TeX and LibreOffice set them. They run where those are installed; docs/export.md says how."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import glmcore
from glmcore.datasets import load_example
from glmcore.explain.numbers import number
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.contents import table_makers
from glmcore.export.files import table_file
from glmcore.export.report import report_file

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ["pdflatex", "soffice", "pdftotext"])), reason="TeX Live or LibreOffice is missing"
)
GREEK = "αβγδεζηθικλμνξοπρςστυφχψω ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ άώ"
NAMES = ["TNF-α", "CO₂ (µg/m³)", "≥ 65 °C ± 2", 'Łódź "ą" €5', "[a] \\input{x} $5_%#^~&", "a--b", *GREEK.split()]
AWKWARD = pd.DataFrame({"ΔΔCt": np.arange(len(NAMES)) * -1.5e-9, "p_value": 1e-5}, pd.Index(NAMES, name="term"))
WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 80)), list("xyz")).add_prefix("gene").rename_axis("id")


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=300)


def text_of(folder, name):
    return run(folder, "pdftotext", "-layout", name, "-").stdout


@pytest.fixture(scope="module")
def analysis():
    spec = glmcore.ModelSpec("Days ~ Eth * Age + Sex + Lrn", "poisson")
    return FittedAnalysis.fit(SourceData.of_example("quine", load_example("quine")), spec)


def test_pdflatex_sets_every_table_within_the_page(tmp_path, analysis):
    shown = {title: make() for title, make in table_makers(analysis).items()} | {"TNF-α": AWKWARD, "Wide": WIDE}
    files = [table_file(table, "tex", title).decode() for title, table in shown.items()]
    packages = {package for file in files for package in re.findall(r"\\usepackage\S+", file.partition("\n")[0])}
    document = [r"\documentclass{article}\usepackage{lmodern}", *packages, r"\begin{document}", *files]
    (tmp_path / "paper.tex").write_text("\n".join([*document, r"\end{document}"]), "utf-8")
    for _ in range(2):  # a long table learns its widths in the first pass
        done = run(tmp_path, "pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex")
        assert done.returncode == 0, done.stdout[-1500:]
    assert "Overfull" not in done.stdout and "too large" not in done.stdout
    text = text_of(tmp_path, "paper.pdf")
    assert all(words in text for words in ("TNF-α", "Łódź", "\\input{x}", "a--b", "gene79", "EthN:AgeF3"))


def test_libreoffice_sets_a_report_and_a_wide_table(tmp_path, analysis):
    files = {"report": report_file(analysis, "docx"), "wide": table_file(WIDE, "docx", "Wide")}
    for name, content in (files | {"names": table_file(AWKWARD, "docx", "Names")}).items():
        (tmp_path / f"{name}.docx").write_bytes(content)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run(tmp_path, "soffice", profile, "--headless", "--convert-to", "pdf", "report.docx", "wide.docx", "names.docx")
    report, wide = text_of(tmp_path, "report.pdf"), text_of(tmp_path, "wide.pdf")
    assert all(words in report for words in ("Methods", "Table 2. Coefficients", "Verdict", "Diagnostic plots"))
    assert run(tmp_path, "pdfimages", "-list", "report.pdf").stdout.count(" image ") >= 6
    # A figure that wrapped would not be found whole.
    assert {*WIDE.columns, *(number(value, 4) for value in WIDE.to_numpy().ravel())} <= set(wide.split())
    assert "TNF-α" in text_of(tmp_path, "names.pdf")
