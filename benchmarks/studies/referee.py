"""What a referee who knows the study would object to in the model that the advice ends at."""

from collections.abc import Callable, Iterator

from benchmarks import textbook
from benchmarks.studies.author import Author, Case, listed
from glmcore.diagnosis.model_layout import factor_columns, predictor_columns
from glmcore.diagnosis.trail import effects_of
from glmcore.formula.editing import variables_of
from glmcore.formula.syntax import Name, names_in
from glmcore.models.model import Model
from glmcore.study import GROUPS, Fact


def objections(case: Case, author: Author, steps: list[textbook.Step]) -> Iterator[str]:
    (start, _), (end, last) = steps[0], steps[-1]
    yield from textbook.objections({"series": case.get("series")}, steps)
    yield from _on_design(case, author, start, end)
    yield from _on_conclusions(case, end)
    if forbidden := {name for model, _ in steps for name in model.design.formula.names} & set(case.get("never", ())):
        yield f"it uses {sorted(forbidden)}"
    if end.n + len(end.spec.without) < 0.9 * start.n or (case.get("keeps_rows") and end.spec.without):
        yield f"it loses {start.n - end.n} rows"
    if case.get("fine") and (len(steps) > 3 + author.confirmed or last.status not in ("ok", "remark")):
        yield "it will not leave a sound model alone"


def _on_design(case: Case, author: Author, start: Model, end: Model) -> Iterator[str]:
    formula, spec = end.design.formula, end.spec
    related = [formula.correlation.group] if formula.correlation and formula.correlation.group else []
    groups = [":".join(names_in(*each)) for each in (*(term.group for term in formula.random), *related)]
    clusters, strata = [spec.cluster] * bool(spec.cluster), [":".join(names_in(*formula.strata_terms))]
    slopes = names_in(*(node for term in formula.random for node in term.variables))

    def has(names: list[str]) -> Callable[[str], bool]:
        return lambda wanted: any(author.are_same_groups(wanted, name) for name in names if name)

    def is_within_clusters(name: str) -> bool:
        return any(author.are_same_groups(name, f"{name}:{cluster}") for cluster in clusters)

    is_rescaled = formula.response != start.design.formula.response
    is_spread_free = end.errors.is_robust or spec.dispersion or (end.is_mixed and not end.is_linear)
    meets: dict[str, Callable[[str], object]] = {
        "groups": lambda name: has(groups + strata + factor_columns(end))(name) or is_within_clusters(name),
        "matched": has(strata),
        "event": lambda _: end.is_censored,
        "time": lambda name: spec.correlation or spec.covariance == "HAC" or name in slopes or {*clusters} - {name},
        "exposure": lambda name: name in (*formula.names, spec.weights),
        "coordinates": predictor_columns(end).__contains__,
        "confounders": predictor_columns(end).__contains__,
        "curves": lambda name: any(node != Name(name) for node in variables_of(formula, name)),
        "ratios": lambda _: is_rescaled or end.link.name in ("log", "inverse", "inverse_squared"),
        "not_plain": lambda _: is_rescaled or spec.family != start.spec.family or is_spread_free,
    }
    for kind, needs in case.get("required", {}).items():
        for need in map(str, listed(needs)):
            if not any(map(meets[kind], need.split(" or "))):
                yield f"it does not meet {kind}: {need}"
    for name in groups + clusters:
        if not author.confirms(Fact(GROUPS, name)) and author.table.duplicated(name.split(":")).any():
            yield f"it takes {name} for groups"
    if spec.correlation and "time" not in case.get("true", {}):
        yield "it takes the rows for a series"


def _on_conclusions(case: Case, end: Model) -> Iterator[str]:
    for effect in case["signs"]:
        rows = effects_of(end, columns=[effect["column"]])
        for key in ("level", "category"):
            rows = rows[rows[key].astype(str) == effect[key]] if key in effect else rows
        sign = rows["sign"].iloc[-1] if len(rows) else None
        if sign is None or (sign == -effect["sign"] if effect.get("borderline") else sign != effect["sign"]):
            yield f"the sign of {effect['column']} is {sign}, and should be {effect['sign']}"
