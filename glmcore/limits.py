"""How large a job may be. Past these, input is refused before any heavy work starts."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Limits:
    file_bytes: int
    unpacked_bytes: int
    rows: int
    columns: int
    cells: int
    levels: int
    coefficients: int
    design_cells: int
    groups: int  # levels of a grouping factor
    crossed_effects: int  # beside the largest grouping's, that depend on each other
    mixed_cells: int
    advice: str = ""  # ends a refusal that more memory would lift


LOCAL = Limits(
    file_bytes=2_000_000_000,
    unpacked_bytes=4_000_000_000,
    rows=20_000_000,
    columns=10_000,
    cells=500_000_000,
    levels=2_000,
    coefficients=3_000,
    design_cells=1_000_000_000,
    groups=2_000_000,
    crossed_effects=6_000,
    mixed_cells=250_000_000,
)

MEMORY_SETTING = "GLM_EXPLORER_MEMORY_MB"
DEFAULT_BUDGET_MB, MIN_BUDGET_MB = 650, 450  # megabytes, for a hosted server and all of its visitors
_APP_OVERHEAD_MB = 350  # its code, its examples, and the budget's margins

HOSTED = Limits(
    file_bytes=50_000_000,
    unpacked_bytes=60_000_000,
    rows=1_000_000,
    columns=2_000,
    cells=3_000_000,
    levels=500,
    coefficients=600,
    design_cells=6_000_000,
    groups=50_000,
    crossed_effects=700,
    mixed_cells=3_000_000,
    advice=f" Whoever runs this app can allow more by raising {MEMORY_SETTING}.",
)


def hosted_limits(budget: int) -> Limits:
    """A hosted server's limits for a memory budget in MB. Limits on memory grow with it, and those on time stay."""
    growth = max((budget - _APP_OVERHEAD_MB) / (DEFAULT_BUDGET_MB - _APP_OVERHEAD_MB), 1)
    sizes = ("file_bytes", "unpacked_bytes", "rows", "cells", "design_cells", "mixed_cells")
    grown = {name: int(float(f"{growth * getattr(HOSTED, name):.2g}")) for name in sizes}
    capped: dict[str, Any] = {name: min(size, getattr(LOCAL, name)) for name, size in grown.items()}
    return replace(HOSTED, **capped)


def bytes_for_tables(budget: int) -> int:
    """The bytes that visitors' tables and files may fill: half of what the app leaves, as they cannot be rebuilt."""
    return (budget - _APP_OVERHEAD_MB) * 10**6 // 2
