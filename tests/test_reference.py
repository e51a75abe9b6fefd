"""R's answers, as recorded in reference/. `Rscript cases.R` in that folder makes them again."""

import json
from pathlib import Path

import pytest
from reference.check import first_fault

FOLDER = Path(__file__).parent / "reference"
CASES = [case for path in sorted(FOLDER.glob("*.json")) for case in json.loads(path.read_text())]


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_agrees_with_r(case):
    assert first_fault(case, FOLDER) is None
