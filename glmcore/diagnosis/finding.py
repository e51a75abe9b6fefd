"""What a check reports."""

import math
from dataclasses import dataclass

from glmcore.spec import ModelSpec


@dataclass(frozen=True)
class Remedy:
    """A button's label, and the model that pressing it gives.

    `spec` is `ModelSpec.of(model)` with changes. A page adds the rows that it had already restricted.
    """

    label: str
    spec: ModelSpec


@dataclass(frozen=True)
class Finding:
    check: str
    status: str  # "ok", "remark", "warning" or "serious"
    message: str
    advice: str = ""
    remedies: tuple[Remedy, ...] = ()
    p_value: float = math.nan
