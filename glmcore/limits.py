"""How large a job may be. Past these, input is refused before any heavy work starts."""

from dataclasses import dataclass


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

# Sized for a server with 1 GB of memory. docs/hosting.md has the measurements.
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
)
# In all visitors' tables together.
HOSTED_CELLS_IN_ALL = 6_000_000
