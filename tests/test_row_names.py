"""A row has one name: in the reader's notes, the Data page, plots, `without` and a fit's messages."""

import io
import json
import zipfile

import pandas as pd
import pytest

from glmcore import InputError, ModelSpec, observations
from glmcore.charts.curve import CurveView, fitted_curve_plot
from glmcore.effects.scenario import ModelInputs
from glmcore.export.analysis import SourceData
from glmcore.preparation.columns import Columns
from glmcore.preparation.steps import Derive, Filter, starting_table
from glmcore.preparation.suggested_fixes import suggest_fixes
from glmcore.saving.analyses import open_analysis
from glmcore.ui.data.files import load

# The fifth row of data is the odd one, under a title and an empty line that make it line 9 of the file.
TABLE = pd.DataFrame({"y": [3, 1, 4, 1, 99, 9, 2, 6, 5, 3], "x": [1, 2, 3, 4, 0, 6, 7, 8, 9, 10]})
TABLE["dose"] = [f"{x}.5" if x else "lost" for x in TABLE["x"]]
INDEXES = {"5": None, "e": [*"abcdefghij"], "50": range(10, 110, 10)}


def content(index):
    lines = TABLE.set_axis(index or TABLE.index).to_csv(index=index is not None).splitlines()
    return "\n".join(["Trial 4", "", *lines[:3], ",,", *lines[3:]]).encode()


@pytest.mark.parametrize(("name", "index"), [*INDEXES.items(), ("5", range(10))])
def test_every_part_of_the_app_calls_a_row_by_one_name(name, index, tmp_path, monkeypatch):
    monkeypatch.setenv("GLM_EXPLORER_LOCAL", "1")
    loaded = load("a.csv", content(index))
    source = loaded.source.with_steps([Filter("y > 1")])
    table, notes = source.table, " ".join(loaded.file.reading.notes)
    assert str(table.index[table["y"] == 99][0]) == name  # as the Data page's table shows it
    assert f"“lost” (row {name})" in notes
    assert f"“lost” (row {name})" in suggest_fixes(source.columns, ["dose"])[0].text
    for refused in (ModelSpec("y ~ log(x)").fit, ModelSpec("y ~ dose").fit, Derive("z", "1 / x").apply):
        with pytest.raises(InputError, match=rf"in row {name}\b"):
            refused(table)
    model = ModelSpec("y ~ x").fit(table)
    assert str(observations(model)["response_residual"].idxmax()) == name
    inputs = ModelInputs(model, Columns(table))
    points = fitted_curve_plot(model, inputs, inputs.scenario({}), CurveView("x"), None).tables["points"]
    assert points["tip"].to_pylist()[points["y"].argmax()] == f"Row {name}"
    assert ModelSpec("y ~ x", without=(name,)).fit(table).response.y.max() == 9
    (tmp_path / "a.csv").write_bytes(content(index))
    assert SourceData.of_file(tmp_path / "a.csv").original.index.equals(source.original.index)


@pytest.mark.parametrize(("name", "index"), INDEXES.items())
def test_a_version_1_analysis_keeps_its_rows_and_its_text_dates(name, index):
    stored = starting_table(
        TABLE.set_axis(index or TABLE.index).assign(day=[f"2024-03-{day}" for day in range(11, 21)])
    )
    model = {"name": "", "page": "linear", "spec": {"formula": "y ~ x", "without": [name]}}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("analysis.json", json.dumps({"version": 1, "title": "a.csv", "model": model}))
        archive.writestr("table.parquet", stored.to_parquet())
    analysis, table = open_analysis(file.getvalue(), "a.glmx")
    pd.testing.assert_frame_equal(table, stored)
    assert analysis.models[0].spec.fit(table).response.y.max() == 9
