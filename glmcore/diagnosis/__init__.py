"""What is wrong with a model, and what to do about it."""

import pandas as pd

from glmcore.diagnosis import convergence, separation
from glmcore.diagnosis.finding import Finding
from glmcore.model import Model


def findings(model: Model) -> list[Finding]:
    """Every check that applies, with the likeliest cause of trouble first."""
    found = [finding for check in (separation.check, convergence.check) if (finding := check(model))]
    return sorted(found, key=lambda finding: finding.status == "ok")


def checks(model: Model) -> pd.DataFrame:
    """One row for each check that applies to the model. The likeliest cause of trouble stands first."""
    found = findings(model)
    rows = [(finding.status, finding.p_value, finding.message, finding.advice) for finding in found]
    index = pd.Index([finding.check for finding in found], name="check")
    return pd.DataFrame(rows, index, ["status", "p_value", "message", "remedy"])
