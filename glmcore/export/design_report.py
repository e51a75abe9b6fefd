"""The parts of a report that only some designs have: survival curves, numbers by visit and maps of surfaces."""

from collections.abc import Iterator

from glmcore.explain.numbers import MISSING, number, p_value, percent
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.design_contents import (
    HAZARD_TESTS,
    NUMBERS_BY_VISIT,
    design_table_makers,
    surface_makers,
    survival_makers,
    visit_split,
)
from glmcore.export.document import Block, Figure, Grid

MOST_CHARTS = 6


def observed_blocks(analysis: FittedAnalysis) -> Iterator[Block]:
    """What the rows show before any adjustment."""
    model = analysis.model
    if curves := list(survival_makers(analysis).values()):
        bands = "" if model.spec.weighting == "sampling" else f"{percent(analysis.level)} intervals and "
        caption = f"Kaplan–Meier curves, with {bands}the numbers at risk. They are not adjusted for any predictor."
        caption += " Their intervals take the rows as independent." * bool(
            bands and (model.is_mixed or model.spec.cluster)
        )
        caption += " The Paper tab has others." * (len(curves) > MOST_CHARTS)
        yield Figure([draw() for draw in curves[:MOST_CHARTS]], caption)
    if make := design_table_makers(analysis).get(NUMBERS_BY_VISIT):
        by, time, labels = visit_split(model), model.correlation.time_name, model.labels
        header = [labels.title(by or ""), labels.with_unit(time), "Rows", "Mean", "SD"]
        rows = [
            [
                labels.level(by or "", level),
                labels.level(time, visit),
                f"{n:,}",
                number(mean),
                number(sd).replace(MISSING, ""),
            ]
            for level, visit, n, mean, sd in make().itertuples(index=False)
        ]
        first, caption = int(by is None), f"The observed {model.response_title} at each visit"
        caption += ", without weights" * (model.spec.weights is not None)
        yield Grid(caption, header[first:], [row[first:] for row in rows], [False, False, True, True, True][first:])


def surface_blocks(analysis: FittedAnalysis) -> Iterator[Block]:
    if maps := list(surface_makers(analysis).values()):
        caption = "Each smooth surface on the scale of the link, where there are rows near."
        caption += " The Paper tab has others." * (len(maps) > MOST_CHARTS)
        yield Figure([draw() for draw in maps[:MOST_CHARTS]], caption)


def hazard_test_blocks(analysis: FittedAnalysis) -> Iterator[Block]:
    if (make := design_table_makers(analysis).get(HAZARD_TESTS)) and len(tests := make().dropna()):
        rows = [
            [
                "All terms" if term == "GLOBAL" else analysis.model.labels.of_term(term),
                number(statistic),
                f"{df:g}",
                p_value(p),
            ]
            for term, statistic, df, p in tests.itertuples()
        ]
        caption = "Score tests that each hazard ratio is the same at all times"
        caption += ", which take the rows as independent" * analysis.model.errors.is_robust
        yield Grid(caption, ["Term", "χ²", "df", "p"], rows, [False, True, True, True])
