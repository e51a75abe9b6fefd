"""R's answers for the example data. `Rscript make.R` in this folder makes them again."""

import json
from pathlib import Path

import numpy as np

R = json.loads((Path(__file__).parent / "values.json").read_text())


def close(got, want, tolerance=1e-5):
    np.testing.assert_allclose(np.asarray(got, dtype=float), want, rtol=tolerance, atol=tolerance * 1e-3)
