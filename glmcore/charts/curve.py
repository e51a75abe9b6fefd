"""The fitted curve and its band over the data."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import altair as alt
import numpy as np

from glmcore.charts.base import GREY, ORANGE, Chart, Table, cached_layout, table, text_column
from glmcore.charts.dates import with_date_axis
from glmcore.charts.elements import footnote, group_colour, level_axis, red_diamond, x_axis, y_axis
from glmcore.charts.group_lines import POINTS_PER_LINE, GroupLines, group_line_layers
from glmcore.charts.points import MOST_UNBINNED, binned_means, clickable, point_layer, point_table, thin_points
from glmcore.charts.residuals import jittered
from glmcore.effects.scenario import ModelInputs, Scenario
from glmcore.errors import InputError, counted, listing
from glmcore.explain.labels import mean_title
from glmcore.explain.numbers import format_value, short
from glmcore.families import Kind
from glmcore.formula.dates import calendar_of
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import names_in
from glmcore.models.model import Model
from glmcore.models.spec import rows_with_labels
from glmcore.support.arrays import Floats, Mask
from glmcore.tables.predictions import predict

MOST_GROUPS = 8
MOST_LEVELS = 60


@dataclass(frozen=True)
class CurveView:
    """What a plot of the fitted curve shows: its x column, colouring column, scale and confidence level."""

    column: str
    group: str | None = None
    scale: str = "response"
    level: float = 0.95
    marked: tuple[str, ...] = ()  # the labels of rows
    held: tuple[float, ...] = ()  # the values of a numeric `group` that get a curve each, if not the usual ones

    @classmethod
    def of(
        cls, model: Model, inputs: ModelInputs, column: str | None, group: str | None, scale: str, level: float
    ) -> Self:
        """The view with these choices where valid. By default: a numeric predictor, coloured by its interaction."""
        if column is None or column not in inputs.predictors:
            column = min(inputs.predictors, key=lambda name: bool(inputs.levels(name)))
        if group is None:
            terms = (names_in(*term) for term in model.design.formula.terms)
            group = next((name for names in terms if column in names for name in names if name != column), None)
        usable = group in inputs.predictors and group != column and not model.categories
        return cls(column, group if usable else None, scale if len(model.parts) == 1 else "response", level)


@cached_layout
def _curve_layout(
    x_title: str,
    y_title: str,
    axis: tuple,
    by: str | None,
    groups: tuple[str, ...],
    stacked: bool,
    log_x: bool,
    caveat: str,
    has_group_lines: bool,
    has_rows: bool,
) -> Any:
    """The layers of the fitted curve's plot. `axis` holds the levels of a factor, or the two ends of a numeric axis."""
    y, colour, is_factor = y_axis(y_title), group_colour(by, groups), isinstance(axis[0], str)
    if is_factor:
        x, names = level_axis(x_title, axis)
    else:
        x, names = x_axis(x_title, domain=list(axis), type="log" if log_x else "linear"), None
    fit, previous = table("fit").encode(x, color=colour), table("ghost").encode(x, y, detail="group:N")
    spread = y_axis(y_title, "low"), alt.Y2("high:Q")
    dots = clickable(point_layer(x, y, colour)) if has_rows else point_layer(x, y, colour)
    if stacked:
        shares = fit.mark_bar(opacity=0.8, width=max(4, 180 // len(axis))) if is_factor else fit.mark_area(opacity=0.8)
        if is_factor:
            earlier = previous.mark_tick(color="white", opacity=0.7)
        else:
            earlier = previous.mark_line(color="white", strokeDash=[4, 3], strokeWidth=1, opacity=0.7)
        layers = [dots, shares.encode(y_axis(y_title, "low", domain=[0, 1]), spread[1]), earlier]
    elif is_factor:
        earlier, bars = previous.mark_point(color=GREY, size=70, opacity=0.7), fit.mark_rule(strokeWidth=2.5)
        layers = [dots, earlier, bars.encode(*spread), fit.mark_circle(size=90, opacity=1).encode(y)]
    else:
        earlier = previous.mark_line(color=GREY, strokeDash=[4, 3], strokeWidth=1.5)
        # The dots lie above the band, which would otherwise take the pointer.
        layers = [fit.mark_area(opacity=0.18).encode(*spread), dots, earlier, fit.mark_line(strokeWidth=2.5).encode(y)]
    if has_group_lines:
        layers[1:1] = group_line_layers(x, y, colour, is_factor)
    rings = table("marked").mark_point(color=ORANGE, size=110, strokeWidth=2.5, opacity=1).encode(x, y)
    chart = alt.layer(*layers, rings, red_diamond("what_if", stroke="white").encode(x, y))
    if caveat:
        chart = chart.properties(title=footnote(caveat))
    return chart if names is None else chart.add_params(names)


def fitted_curve_plot(
    model: Model, inputs: ModelInputs, scenario: Scenario, view: CurveView, before: tuple[Model, ModelInputs] | None
) -> Chart:
    """The fit against `view.column`, with other predictors at `scenario`, and a comparable fit `before` in grey."""
    levels, column = inputs.levels(view.column)[:MOST_LEVELS], inputs.columns[view.column]
    values = _group_values(inputs, view, scenario)
    labels, calendar = model.labels, calendar_of(inputs.values.get(view.group or ""))
    groups = tuple(map(model.category_title, model.categories)) or labels.levels(
        view.group or "", (format_value(value, calendar, 3) for value in values)
    )
    stacked = model.family.kind is Kind.ORDERED
    fit = prediction_table(model, inputs, scenario, view, levels, values, groups)
    previous = {name: fit[name][:0] for name in ("x", "y", "group")}
    if before is not None and _have_same_y_axis(model, before[0], view):
        earlier, earlier_inputs = before
        with suppress(InputError):  # the earlier fit never saw one of these levels
            held = {name: value for name, value in scenario.items() if name not in earlier_inputs.values}
            held = earlier_inputs.scenario(scenario) | held
            drawn = prediction_table(earlier, inputs, held, view, levels, values, groups, earlier_inputs)
            previous = {name: drawn[name] for name in previous}
    data = observation_table(model, inputs, scenario, view, levels, groups)
    here = predict(model, inputs.rows(scenario), scale=view.scale, back_transform=True)["estimate"].to_numpy()
    here = here[: 0 if model.categories else 1]
    at = scenario[view.column]
    position = float(levels.index(at)) if at in levels else np.nan if isinstance(at, str) else at
    what_if = {"x": np.full(len(here), position), "y": here}
    group_tables, note = {}, ""
    if model.is_mixed and not model.categories:
        grid, x = _x_grid(inputs, view.column, levels, POINTS_PER_LINE)
        places = x + dodge_offset(np.arange(len(groups))[:, None], len(groups)) * bool(levels)
        lines = GroupLines(model, inputs, scenario, view.scale, view.column, grid, places, view.group, values, groups)
        group_tables, note = lines.tables(), lines.legend_note
    anchors = np.concatenate([each["y"] for each in (data, fit, *group_tables.values())])
    if not len(data["y"]):  # the curve alone may be far flatter than its band is wide
        anchors = np.concatenate([anchors, [np.median(fit["low"]), np.median(fit["high"])]])
    clip_to_view([fit, previous, what_if, *group_tables.values()], anchors)
    if levels and view.group and scenario[view.group] in values:
        what_if["x"] += dodge_offset(np.array(values.index(scenario[view.group])), len(groups))
    ends = labels.levels(view.column, levels) or (min(column.low, position), max(column.high, position))
    exposures = {name: scenario[name] for name in inputs.exposures}
    title = "Probability" if model.categories else mean_title(model, view.scale, exposures)
    by = labels.with_unit(view.group) if view.group and not model.categories else None
    caveat = " ".join(
        f"Only {len(shown)} of the {len(inputs.levels(name)):,} levels of {labels.title(name)} are drawn."
        for name, shown in ((view.column, levels), (view.group, values))
        if name is not None and len(inputs.levels(name)) > len(shown)
    )
    if model.is_censored and not model.stratified and model.events < model.cases:
        caveat = f"{caveat} Censored rows are drawn at their bounds.".strip()
    if view.scale == "link" and not (model.categories or model.stratified):
        is_off = ~np.isfinite(_adjusted_response(model, inputs, scenario, view)[0])
        caveat = f"{caveat} {off_scale_note(model, is_off)}".strip()
    if model.is_filled(filter(None, [view.column, view.group])).any() and len(data["x"]):
        caveat = f"{caveat} The dots include one set's filled values.".strip()
    is_marked = np.isin(data["row"], view.marked) if view.marked and "row" in data else slice(0)
    tables = {
        "marked": {name: data[name][is_marked] for name in "xy"},
        "points": data,
        "fit": fit,
        "ghost": previous,
        "what_if": what_if,
    }
    tables, caveat = tables | group_tables, f"{note} {caveat}".strip()
    for each in (fit, previous):
        each["group"] = text_column(each["group"])
    along = labels.with_unit(view.column)
    spec = _curve_layout(
        along, title, ends, by, groups, stacked, column.needs_log_scale, caveat, bool(group_tables), "row" in data
    )
    chart = Chart(spec, tables, f"The fitted {title} against {along}. {caveat}".strip())
    return with_date_axis(chart, column.calendar(ends)) if column.calendar and not levels else chart


def _x_grid(
    inputs: ModelInputs, column: str, levels: tuple[str, ...], count: int, span_of: ModelInputs | None = None
) -> tuple[Any, Floats]:
    """The values of the column at which to predict, and their places on the axis."""
    if levels:
        return np.array(levels, dtype=object), np.arange(len(levels), dtype=float)
    spaced = np.geomspace if inputs.columns[column].needs_log_scale else np.linspace
    return (x := spaced(*(span_of or inputs).span(column), count)), x


def off_scale_note(model: Model, is_off: Mask) -> str:
    """A sentence on the rows that a transformed axis has no place for. Empty if there are none."""
    if not is_off.any():
        return ""
    values = np.unique(model.response.y[is_off])
    where = listing(map(short, values), last="or") if len(values) <= 2 else f"{short(values[-1])} or below"
    return f"Not drawn: {counted(int(is_off.sum()), 'row')} at {where}, off this scale."


def _have_same_y_axis(model: Model, before: Model, view: CurveView) -> bool:
    is_same = mean_title(before, view.scale) == mean_title(model, view.scale)
    return is_same and before.categories == model.categories


def _group_values(inputs: ModelInputs, view: CurveView, scenario: Scenario) -> list[Any]:
    """The values that get a curve each: a factor's first levels and the what-if's, or three quantiles of a number."""
    if (group := view.group) is None:
        return [""]
    if levels := inputs.levels(group):
        first = list(levels[:MOST_GROUPS])
        return first if scenario[group] in first else [*first[:-1], scenario[group]]
    if calendar_of(values := inputs.values[group]):
        return sorted(set(np.nanquantile(np.asarray(values), [0.1, 0.5, 0.9], method="lower").tolist()))
    return sorted({float(f"{v:.3g}") for v in view.held or np.nanquantile(values, [0.1, 0.5, 0.9])})


def dodge_offset(group: Any, count: int) -> Floats:
    """The sideways shift that sets group number `group`, of `count`, beside the others at one level."""
    return (group - (count - 1) / 2) * 0.7 / count


def prediction_table(
    model: Model,
    inputs: ModelInputs,
    scenario: Scenario,
    view: CurveView,
    levels: tuple[str, ...],
    values: list[Any],
    groups: tuple[str, ...],
    own: ModelInputs | None = None,
    stack: bool = True,
) -> Table:
    """The fitted curve and its band for each of the group `values`, as a chart's table."""
    source = own if own and view.column in own.values and not own.levels(view.column) else inputs
    grid, x = _x_grid(inputs, view.column, levels, 60, source)
    varied = {view.column: np.tile(grid, len(values))}
    if view.group:
        varied[view.group] = np.repeat(np.array(values, dtype=object), len(grid))
    rows = inputs.rows(scenario | varied, len(grid) * len(values))
    band = predict(model, rows, view.level, view.scale, back_transform=True)
    y, low, high = (band[name].to_numpy(copy=True) for name in ("estimate", "conf_low", "conf_high"))
    if model.categories:
        codes, x = np.tile(np.arange(len(groups)), len(grid)), np.repeat(x, len(groups))
    else:
        codes, x = np.repeat(np.arange(len(groups)), len(grid)), np.tile(x, len(values))
    if stack and model.family.kind is Kind.ORDERED:
        high = y.reshape(len(grid), -1).cumsum(axis=1).ravel()
        y, low = high, high - y
    elif levels:
        x = x + dodge_offset(codes, len(groups))
    return {"x": x, "y": y, "low": low, "high": high, "group": np.array(groups, dtype=object)[codes]}


def observation_table(
    model: Model,
    inputs: ModelInputs,
    scenario: Scenario,
    view: CurveView,
    levels: tuple[str, ...],
    groups: tuple[str, ...],
) -> Table:
    """The observations to draw under the curve, thinned or averaged where they are many."""
    x = inputs.values[view.column]
    has_no_place = model.categories or model.stratified  # on an axis of probabilities, or of ratios
    y, exposures = (
        (np.full(model.n, np.nan), 1.0) if has_no_place else _adjusted_response(model, inputs, scenario, view)
    )
    codes = np.zeros(len(y), dtype=np.intp)
    if view.group and inputs.levels(view.group):
        codes = inputs.values[view.group].recoded(tuple(_group_values(inputs, view, scenario))).codes
    elif view.group:
        centres = np.array(_group_values(inputs, view, scenario))
        codes = np.searchsorted((centres[1:] + centres[:-1]) / 2, inputs.values[view.group])
    y, averaged = np.where((codes >= 0) & (codes < len(groups)), y, np.nan), shows_means(model, view)
    if levels:
        shift = dodge_offset(codes, len(groups)) if view.group else 0
        places = x.codes if averaged else jittered(x.codes, 0.45 / len(groups))
        x = np.where(x.codes < len(levels), places + shift, np.nan)
    if averaged:
        shown, codes = binned_means(x, y, model.response.weights * exposures, codes, bool(levels))
        return shown | {"group": text_column(np.array(groups, dtype=object)[codes])}
    even = np.log(x) if inputs.columns[view.column].needs_log_scale and not levels else x
    marked = rows_with_labels(model.frame.index, view.marked) if view.marked else None
    rows, counts = thin_points(even, y, marked, np.clip(codes, 0, len(groups) - 1) if view.group else None)
    shown = point_table(x[rows], y[rows], model.frame.index, rows, counts, None)
    return shown | {"group": text_column(np.array(groups, dtype=object)[codes[rows]]), "weight": shown["weight"] * 0.75}


def shows_means(model: Model, view: CurveView) -> bool:
    """Whether to draw binned means, as many rows of 0 and 1, or of mostly 0, show nothing and flatten the curve."""
    if (
        model.n <= MOST_UNBINNED
        or model.categories
        or model.stratified
        or view.scale != "response"
        or not model.family.has_point_mass
    ):
        return False
    return model.is_binary or bool(np.count_nonzero(model.response.y) < model.n / 4)


@np.errstate(all="ignore")
def _adjusted_response(model: Model, inputs: ModelInputs, scenario: Scenario, view: CurveView) -> tuple[Floats, Any]:
    """The response brought to the scenario's exposure and the view's scale, and each row's relative exposure."""
    y, offsets, link, shares = model.response.y, model.design.formula.offsets, model.parts[0].link, 1.0
    if offsets and inputs.exposures and link in ("log", "identity"):
        evaluator = Evaluator(inputs.rows(scenario), model.design.learned)
        shift = sum(np.asarray(evaluator.variable(node)) - np.asarray(model.frame.values[node]) for node in offsets)
        y, shares = (y * np.exp(shift), np.exp(-shift)) if link == "log" else (y + shift, 1.0)
    if view.scale == "link":
        return model.link.to_eta(y), shares
    return model.back_transform(y) if model.back_transform else y, shares


def clip_to_view(tables: list[Table], anchors: Floats) -> None:
    """Clip the tables in place to near the range of `anchors`, so that a huge band does not flatten everything else."""
    anchors = anchors[np.isfinite(anchors)]
    low, high = (anchors.min(), anchors.max()) if len(anchors) else (0.0, 1.0)
    margin = (high - low) * 0.6 or abs(high) or 1
    for each in tables:
        for name in each.keys() & {"low", "high"}:
            each[name] = np.clip(each[name], low - 2 * margin, high + margin)
        each["y"] = np.where((each["y"] >= low - 2 * margin) & (each["y"] <= high + 2 * margin), each["y"], np.nan)
