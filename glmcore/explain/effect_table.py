"""Effects side by side as a paper prints them, with reference rows: crude and adjusted, or under several models."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from glmcore.comparison.crude import crude_coefficients
from glmcore.design.coding import Part
from glmcore.errors import listing
from glmcore.explain.effects import (
    Effect,
    in_question_first,
    measure_name,
    measure_note,
    ratio_name,
    readable_effects,
    reference_level,
    variable_title,
)
from glmcore.explain.numbers import MISSING, short
from glmcore.explain.tables import INDENT, TableStyle, WordedTable
from glmcore.formula.syntax import Name, Node, names_in
from glmcore.formula.terms import DISPERSION, Term
from glmcore.formula.values import as_factor, level_name
from glmcore.models.model import Model
from glmcore.preparation.columns import Columns
from glmcore.study import Study

REFERENCE = "Reference"
IN_INTERACTION = "Beside its interaction, a term's effect is that at the other's reference level, or at zero."
# By the part's title and then the term's, the cells of each level's row, or of the term's own row under "".
Cells = dict[tuple[str, str], dict[str, list[str]]]


def effect_cells(model: Model, effects: Sequence[Effect], style: TableStyle, is_crude: bool = False) -> Cells:
    """Each effect with its interval, and its p-value."""
    cells: Cells = {}
    for (part, term), own in _by_term(effects):
        is_ratio = ratio_name(model, part) is not None
        figures = [[style.estimate(e.value, e.low, e.high, is_ratio), style.p(e.p_value)] for e in own]
        figures = [["Left out", ""] if e.role == "dropped" else each for e, each in zip(own, figures, strict=True)]
        if not is_crude and (partners := _unseen_zeros(model, part, term)):
            figures = [[f"Varies with {listing(partners)}", ""]] * len(own)
        if own[0].role == "curve":
            title = " × ".join(variable_title(variable, model.labels) for variable in term)
            cells[_section(model, part), title] = {"": ["A curve", ""]}
        elif levels := _levels(model, own[0]):
            cells[_key(model, own[0])] = dict(zip(levels.values(), [[REFERENCE, ""], *figures], strict=True))
        else:
            cells |= {_key(model, effect): {"": each} for effect, each in zip(own, figures, strict=True)}
    return cells


def _by_term(effects: Sequence[Effect]) -> list[tuple[tuple[Part, Term], list[Effect]]]:
    runs = (list(own) for _, own in groupby(effects, lambda each: (id(each.part), each.coefficient.term)))
    return [
        ((own[0].part, own[0].coefficient.term), own)
        for own in runs
        if own[0].role != "baseline" and own[0].coefficient.term
    ]


def _section(model: Model, part: Part) -> str:
    """A count part has none, so that it stands beside a plain model of counts."""
    return "" if len(model.parts) == 1 or (part is model.parts[0] and not model.categories) else part.title


def _levels(model: Model, effect: Effect) -> dict[str, str]:
    """The titles of the levels of a factor, or of a number with two values, the reference first. Otherwise empty."""
    part, term, move = effect.part, effect.coefficient.term, effect.move
    if move is not None and move.start is not None and isinstance(term[0], Name):
        pair = map(level_name, (move.start, move.start + move.size))
        return {level: model.labels.level(term[0].name, level) for level in pair}
    if len(term) > 1 or term[0] not in part.design.levels or reference_level(part, term[0]) is None:
        return {}
    return {level: model.labels.level_of(term[0], level) for level in part.design.levels[term[0]]}


def _key(model: Model, effect: Effect) -> tuple[str, str]:
    if _levels(model, effect):
        return _section(model, effect.part), variable_title(effect.coefficient.term[0], model.labels)
    return _section(model, effect.part), f"{effect.label}, {effect.detail}" if effect.detail else effect.label


def _unseen_zeros(model: Model, part: Part, term: Term) -> list[str]:
    """The numbers that the term interacts with and that are seldom near zero, where its coefficient would hold."""
    partners = {v for other in part.design.formula.terms if set(term) < set(other) for v in other if v not in term}
    numbers = {node: own for node in partners if isinstance(own := model.frame.values[node], np.ndarray)}
    return sorted(variable_title(v, model.labels) for v, x in numbers.items() if abs(x.mean()) > 2 * x.std())


def side_by_side(columns: Sequence[tuple[Cells, int]]) -> list[list[str]]:
    """The rows of several sets of cells, each with the number of its cells to show. What one lacks is blank."""
    keys = list(dict.fromkeys(key for cells, _ in columns for key in cells))
    sections, blank, rows = list(dict.fromkeys(key[0] for key in keys)), [""] * sum(n for _, n in columns), []
    for section in sorted(sections, key=bool):
        rows += [[section.upper(), *blank]] * bool(section)
        for key in (key for key in keys if key[0] == section):
            levels = list(dict.fromkeys(["", *(level for cells, _ in columns for level in cells.get(key, ()))]))
            for level in levels:
                own = (cells.get(key, {}).get(level, blank)[:count] for cells, count in columns)
                rows.append([INDENT + level if level else key[1], *(cell for each in own for cell in each)])
    return rows


def _count_cells(model: Model, effects: Sequence[Effect]) -> Cells:
    """The cases at each level, after their events where the model has any. A filled value is not counted."""
    cases, events = model.response.counts, _events(model)

    def cell(rows: np.ndarray) -> list[str]:
        return [("" if events is None else f"{short(events[rows].sum(), 9)} / ") + short(cases[rows].sum(), 9)]

    cells: Cells = {}
    for (_, term), own in _by_term(effects):
        seen = ~model.is_filled(names_in(*term))
        if levels := _levels(model, own[0]):
            codes = as_factor(model.frame.values[term[0]]).recoded(tuple(levels)).codes  # type: ignore[arg-type]
            cells[_key(model, own[0])] = {title: cell(seen & (codes == i)) for i, title in enumerate(levels.values())}
        elif len(term) == 1 and own[0].role != "curve":
            cells[_key(model, own[0])] = {"": cell(seen)}
    return cells


def _events(model: Model) -> np.ndarray | None:
    response = model.response
    if model.is_time_to_event:
        return response.counts * response.observed
    is_event = (model.is_share and model.family.discrete) or model.gives_risk_ratios or model.is_matched
    return response.counts * response.y if is_event else None


def crude_and_adjusted_table(
    model: Model,
    effects: list[Effect],
    columns: Columns,
    steps: Mapping[Node, float],
    study: Study,
    level: float,
    style: TableStyle,
    crude: pd.DataFrame | None = None,
) -> WordedTable:
    """`effects` are the model's own at these `steps`, and `crude` its `crude_coefficients` where they are at hand."""
    alone = readable_effects(model, crude_coefficients(model, level) if crude is None else crude, columns, steps)
    alone, effects = (
        [each for each in in_question_first(own, study) if each.part.name != DISPERSION] for own in (alone, effects)
    )
    sides = [(effect_cells(model, own, style, own is alone), 2) for own in (alone, effects)]
    counts = _count_cells(model, effects)
    rows = side_by_side([({key: counts.get(key, {}) for key in sides[1][0]}, 1), *sides])
    measures = list(dict.fromkeys(measure_name(model, each.part).lower() for each in effects if each.coefficient.term))
    measure = " or ".join(measures) or "effect"
    crude_title, adjusted_title = (style.with_interval(f"{kind} {measure}", level) for kind in ("Crude", "Adjusted"))
    header = ["", "n" if _events(model) is None else "Events / n", crude_title, "p", adjusted_title, "p"]
    figures = pd.DataFrame(
        [
            (b.name, b.label, b.detail, a.value, a.low, a.high, a.p_value, b.value, b.low, b.high, b.p_value)
            for a, b in zip(alone, effects, strict=True)
            if b.coefficient.term
        ],
        columns=["term", "label", "for", *(k + e for k in ("crude", "adjusted") for e in ("", "_low", "_high", "_p"))],
    )
    title = f"The crude and the adjusted {measure}" + f" for {model.original_title}" * (not model.is_time_to_event)
    return WordedTable(title, header, rows, figures.set_index("term"), _note(model, effects, rows))


def _note(model: Model, effects: Sequence[Effect], rows: list[list[str]]) -> str:
    predictors = model.labels.titles(
        name for name in names_in(*model.design.formula.all_variables) if name in model.table
    )
    lines = [f"Both are from the same {model.n:,} rows. The adjusted model holds {listing(predictors, 30)}."]
    lines += ["The crude models keep its groups."] * model.is_mixed
    lines += ["Both are pooled over the same filled sets; the counts are of observed values."] * bool(model.imputation)
    if any(each.role == "interaction" for each in effects):
        lines += [IN_INTERACTION, "A crude interaction keeps its own main effects."]
    lines += ["A dash has no finite estimate."] * any(MISSING in (row[2], row[4]) for row in rows)
    return " ".join(filter(None, [*lines, measure_note(model)]))
