"""The command `glm-explorer report`, which fits a model and writes its report without a browser."""

import argparse
from dataclasses import fields
from pathlib import Path

from glmcore.errors import InputError
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.report import REPORT_FORMATS, report_file
from glmcore.families import FAMILIES
from glmcore.families.links import LINKS
from glmcore.models.model import ModelSpec
from glmcore.models.spec import CHOICES
from glmcore.reading.options import AS_TEXT, DATE_ORDERS
from glmcore.saving.study_text import STUDY_HELP, read_study


def _argument_parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(prog="glm-explorer report", description="Fit a model and write its report.")
    add = options.add_argument
    add("file", type=Path, help="a table: CSV, Excel, SPSS, Stata, R or Parquet")
    add("--formula", required=True, help="the model, as R writes it: 'y ~ x + z'")
    add("--family", choices=list(FAMILIES), default="gaussian", metavar="NAME", help="one of: %(choices)s")
    add("--link", choices=list(LINKS), metavar="NAME", help="one of: %(choices)s")
    add("--dispersion", metavar="FORMULA", help="predictors of the spread: '~ x'")
    add("--weights", metavar="COLUMN")
    add("--weighting", choices=CHOICES["weighting"], help="what the weights are")
    add("--strata", metavar="COLUMN", help="of a survey")
    add("--correlation", metavar="TERM", help="of the residuals: 'ar1(week | id)' or 'unstructured(visit | id)'")
    add("--method", choices=CHOICES["method"], help="Firth's bias reduction, or maximum likelihood in place of REML")
    add("--covariance", choices=CHOICES["covariance"], help="robust errors")
    add("--cluster", metavar="COLUMN", help="clustered errors")
    add("--inference", choices=["large_sample"], help="make no allowance for few rows or groups, as R makes none")
    add("--missing", choices=CHOICES["missing"], help="fill the predictors' gaps, and keep their rows")
    add("--imputations", type=int, metavar="SETS", help="how many times to fill them (default: as many as needed)")
    add("--auxiliary", action="append", metavar="COLUMN", help="a further column to fill them from; may be repeated")
    add("--penalty", choices=CHOICES["penalty"], help="shrink the coefficients, to predict")
    add("--strength", type=float, metavar="LAMBDA", help="of the penalty (default: the best by cross-validation)")
    add("--mixing", type=float, metavar="ALPHA", help="the lasso's share of an elastic net (default: 0.5)")
    add("--folds", metavar="COLUMN", help="each row's fold (default: ten, at random)")
    add("--unpenalised", action="append", metavar="COLUMN", help="a predictor to leave unshrunk; may be repeated")
    add("--factors", choices=CHOICES["factors"], help="keep or drop each term whole")
    add("--study", metavar="FACTS", default="", help=STUDY_HELP)
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--decimal", choices=[".", ","], metavar="MARK", help="where the file leaves it open")
    add("--dates", choices=[*DATE_ORDERS, AS_TEXT], metavar="ORDER", help="dmy, mdy or ymd for 03/04/24, or text")
    add("-o", "--output", type=Path, default=Path("report.html"), help="an .html or .docx file (default: report.html)")
    return options


def main(arguments: list[str]) -> None:
    options = _argument_parser()
    given = options.parse_args(arguments)
    output = given.output.expanduser()
    if (kind := output.suffix[1:].lower()) not in REPORT_FORMATS:
        options.error("the output's name must end in .html or .docx")
    chosen = {field.name: getattr(given, field.name) for field in fields(ModelSpec) if field.name in given}
    try:
        data = SourceData.of_file(given.file, sheet=given.sheet, decimal=given.decimal, dates=given.dates)
        analysis = FittedAnalysis.fit(data, ModelSpec(**chosen)).for_study(read_study(given.study))
        output.write_bytes(report_file(analysis, kind))
    except InputError as error:
        options.exit(1, f"glm-explorer: {' '.join(str(error).split())}\n")
    except OSError as error:
        options.exit(1, f"glm-explorer: {output} cannot be written: {error.strerror}.\n")
    if analysis.stops:
        print(f"{analysis.stops[-1].label}: {analysis.spec.formula}")
    print(f"Wrote {output}")
