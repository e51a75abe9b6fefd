"""A Python script on statsmodels that repeats the analysis. It builds the design itself, so no formula is run."""

import ast
import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from glmcore.design.coding import INTERCEPT, CodedTerm, Design
from glmcore.errors import listing
from glmcore.export.adapters.common import has_theta
from glmcore.export.adapters.python import script_adapter
from glmcore.export.adapters.python.base import StatsmodelsAdapter
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.column_kinds import NUMBER, TEXT, kind_of
from glmcore.export.scripts.outline import Script, ScriptOutline, caveat_comments, comment, indented, numeral, wrap_call
from glmcore.export.scripts.python_data import PACKAGES, preparation_code, reading_code
from glmcore.export.scripts.python_expressions import float_literal, frame_column, py_literal, py_string, to_pandas
from glmcore.export.scripts.python_tables import NEEDS_GLMCORE, tables_code
from glmcore.export.scripts.table_plan import TablePlan
from glmcore.export.table_calls import TableCall
from glmcore.formula.bases import BASES
from glmcore.formula.survival import measured_part, surv_of
from glmcore.formula.syntax import Name, is_call, names_in, unparse
from glmcore.formula.terms import Formula, variable_label
from glmcore.formula.values import Factor, from_column, has_ordered_levels
from glmcore.models import features

# Each line of imports, and the names that it may bring.
_IMPORTS = {
    "from typing import {}": ("Any",),
    "import {}": ("glmcore", "pyreadstat", "rdata"),
    "import numpy as {}": ("np",),
    "import pandas as {}": ("pd",),
    "import statsmodels.api as {}": ("sm",),
    "from scipy import {}": ("interpolate", "linalg", "optimize", "special", "stats"),
    "from statsmodels.discrete.conditional_models import {}": ("ConditionalLogit",),
    "from statsmodels.discrete.truncated_model import {}": ("TruncatedLFNegativeBinomialP", "TruncatedLFPoisson"),
    "from statsmodels.miscmodels.ordinal_model import {}": ("OrderedModel",),
    "from statsmodels.tools.numdiff import {}": ("approx_fprime",),
}


def python_script(analysis: FittedAnalysis, calls: Sequence[TableCall] = ()) -> Script:
    """The Python script that repeats the analysis, and then the `calls`."""
    plan = TablePlan(analysis, calls, in_r=False)
    outline, model = plan.own, analysis.model
    sections = [
        [*reading_code(outline.plan), *["as_read = d.copy()"] * bool(plan.others)],
        [*preparation_code(outline)],
    ]
    if isinstance(adapter := script_adapter(model), str):
        because = f"This fit is by glmcore, GLM Explorer's own package: {adapter}."
        sections.append([*comment(because), *_glmcore_fit_code(outline), *_glmcore_results_code(analysis)])
    else:
        sections += [[*_model_frame_code(analysis, adapter)], [*_response_and_design_code(adapter)]]
        sections.append([*caveat_comments(model), *adapter.fit_code()])
        if model.errors.is_robust:
            about = "# Robust errors as R's sandwich package gives them, from each row's contribution to the score"
            sections.append([about, *adapter.sandwich_code(frame_column(Name(model.spec.cluster or "")))])
        sections.append([*_results_code(adapter, analysis.level)])
    if calls:
        again = [] if isinstance(adapter, str) else [NEEDS_GLMCORE, *_glmcore_fit_code(outline)]
        sections += [again, *(list(_other_model_code(plan, each)) for each in plan.others), [*tables_code(plan)]]
    helpers, used = _helpers_for("\n".join(line for section in sections for line in section))
    used -= set() if isinstance(adapter, str) else {"glmcore"}  # a fit by statsmodels must run without it
    wanted = {line: [name for name in names if name in used] for line, names in _IMPORTS.items()}
    imports = [line.format(", ".join(names)) for line, names in wanted.items() if names]
    fitter = "glm-explorer" if isinstance(adapter, str) else "statsmodels"
    needs = filter(None, ["pandas 3", fitter, PACKAGES.get(outline.plan.format)])
    return outline.assemble(outline.header_comments(needs), imports, [f"\n{helper}\n" for helper in helpers], *sections)


def _other_model_code(plan: TablePlan, identity: str) -> Iterator[str]:
    """Code that makes `d_N` and `model_N` from the table as read, and leaves the script's own `d` and `model` alone."""
    outline, number = plan.others[identity], plan.number_of(identity)
    yield from (*comment(f"Another model of the report: {outline.analysis.model.formula}"), f"def fit_{number}(d):")
    yield from indented([*preparation_code(outline), *_glmcore_fit_code(outline), "return d, model"], 4)
    yield f"\n\nd_{number}, model_{number} = fit_{number}(as_read.copy())"


@cache
def _helper_sources() -> dict[str, str]:
    source = Path(__file__).with_name("python_helpers.py").read_text("utf-8")
    functions = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    return {function.name: str(ast.get_source_segment(source, function)) for function in functions}


def _helpers_for(code: str) -> tuple[list[str], set[str]]:
    """The source of each helper function that the code needs, and every name that it and they use."""
    used: set[str] = set()
    pending = [code]
    while pending:
        names = {node.id for node in ast.walk(ast.parse(pending.pop())) if isinstance(node, ast.Name)} - used
        used |= names
        pending += [source for name, source in _helper_sources().items() if name in names]
    return [source for name, source in _helper_sources().items() if name in used], used


def _glmcore_fit_code(outline: ScriptOutline) -> Iterator[str]:
    analysis, model = outline.analysis, outline.analysis.model
    if model.errors.choice.survey is not None:
        yield "# A subgroup's errors depend on the rest of the survey too, so the fit is given every row."
        yield "d, without = whole, tuple(map(str, whole.index.difference(d.index)))"
    for name in dict.fromkeys([*model.design.formula.names, *model.spec.auxiliary, *outline.described]):
        if name in analysis.table.columns and kind_of(analysis.table[name]) == TEXT:
            values, target = from_column(analysis.table[name]), f"d[{py_string(name)}]"
            assert isinstance(values, Factor)
            heeds_order = bool(model.correlation or model.imputation)  # of visits, and of levels to fill
            is_ordered = heeds_order and has_ordered_levels(analysis.table[name])
            end = f"]{', ordered=True' * is_ordered})"
            yield wrap_call(f"{target} = pd.Categorical({target}, [", map(py_string, values.levels), end)
    given = {name: value for name, value in model.spec.options if name not in features.ROW_FILTERS}
    given = {"family": model.spec.family, "link": model.spec.link} | given
    options = {name: py_string(v) if isinstance(v, str) else repr(v) for name, v in given.items()}
    for name in given.keys() & {"auxiliary", "unpenalised"}:
        options[name] = py_literal(given[name])
    if held := model.spec.smoothness:
        options["smoothness"] = f"{{{', '.join(f'{py_string(label)}: {value!r}' for label, value in held)}}}"
    if model.imputation:
        ends = (f"{py_string(r.column)}: ({float_literal(r.low)}, {float_literal(r.high)})" for r in model.spec.ranges)
        options |= {"ranges": f"{{{', '.join(ends)}}}"} if model.spec.ranges else {}
    if model.errors.choice.survey is not None:
        options["without"] = "without"
    arguments = [py_string(unparse(outline.formula)), "d", *(f"{name}={value}" for name, value in options.items())]
    yield wrap_call("model = glmcore.fit(", arguments)


def _glmcore_results_code(analysis: FittedAnalysis) -> Iterator[str]:
    model = analysis.model
    yield f"results = glmcore.coefficients(model, level={numeral(analysis.level)})"
    if model.smooths:
        yield "results = results[[not coefficient.in_smooth for coefficient in model.coefficients]]"
        yield "for smooth in model.smooths:"
        yield '    print(smooth.label, "effective df:", smooth.edf, "p:", smooth.test()[1])'
    yield from ['results = results[["estimate"]]'] * bool(model.penalty)
    yield 'print(results.to_string(float_format="{:.4g}".format))'
    if model.is_mixed:
        yield f"print(glmcore.variance_components(model, level={numeral(analysis.level)}).iloc[:, 3:])"
    elif not (model.correlation or model.stratified or model.imputation):
        yield 'print("Deviance:", glmcore.statistics(model)["deviance"])'
    if math.isfinite(model.fit.log_likelihood):
        yield 'print("AIC:", glmcore.statistics(model)["aic"])'
    if model.correlation or model.is_censored:
        for name in (name for name in ("phi", "sigma") if name in model.shape):
            yield f'print("{name.capitalize()}:", glmcore.statistics(model)["{name}"])'


def _model_frame_code(analysis: FittedAnalysis, adapter: StatsmodelsAdapter) -> Iterator[str]:
    model, formula = analysis.model, analysis.model.design.formula
    removed = (node for side in formula.sides for node in side.removed)
    extra = [Name(name) for name in (model.spec.weights, model.spec.cluster) if name is not None]
    extra += [Name(name) for name in names_in(*formula.group_variables)]
    textual = {node for part in model.parts for node in part.design.levels}
    textual |= {formula.response} if model.categories or model.response.event is not None else set()
    yield "# The model's variables, on the rows where all are known"
    yield "v = pd.DataFrame(index=d.index)"
    outcome = [surv.time, surv.status, surv.start] if (surv := surv_of(formula.response)) else [formula.response]
    variables = [*filter(None, outcome), *formula.all_variables, *formula.strata_terms, *formula.all_offsets]
    for node in dict.fromkeys([*variables, *removed, *extra]):
        code = to_pandas(node, analysis.table if node in extra else model.frame.data)
        if is_call(node, "cbind", *BASES):
            yield f"v = v.join({code.text}.add_prefix({py_string(unparse(node))}))"
        else:
            is_level = node in textual or (code.kind == TEXT and node not in outcome)
            yield f"{frame_column(node)} = {code.to(TEXT if is_level else NUMBER).text}"
    yield "v = v.dropna()"
    if is_call(formula.response, "cbind") and model.frame.dropped.keys() & {"without trials", "of weight zero"}:
        yield f"v = v[{frame_column(formula.response, '1')} + {frame_column(formula.response, '2')} > 0]"
    if model.spec.weights is not None and adapter.repeats_rows:
        yield f"v = v.loc[v.index.repeat({frame_column(Name(model.spec.weights))}.astype(int))].reset_index()"
    elif model.spec.weights is not None and "of weight zero" in model.frame.dropped:
        yield f"v = v[{frame_column(Name(model.spec.weights))} > 0]"


def _response_and_design_code(adapter: StatsmodelsAdapter) -> Iterator[str]:
    model = adapter.model
    response, numbers = model.design.formula.response, ".to_numpy(float)"
    yield "# The response and the design"
    weights = (
        [] if model.spec.weights is None or adapter.repeats_rows else [frame_column(Name(model.spec.weights)) + numbers]
    )
    if is_call(response, "cbind"):
        yield f"trials = ({frame_column(response, '1')} + {frame_column(response, '2')}){numbers}"
        yield f"y = {frame_column(response, '1')}{numbers} / trials"
        weights.append("trials")
    elif model.categories:
        yield wrap_call(f"y = pd.Categorical({frame_column(response)}, [", map(py_string, model.categories), "]).codes")
    elif model.response.event is not None:
        yield f"y = ({frame_column(response)} == {py_string(model.response.event)}){numbers}"
    else:
        yield f"y = {frame_column(measured_part(response))}{numbers}"
    if model.glm:
        yield f"weights = {' * '.join(weights) or 'np.ones(len(v))'}"
    for part, matrix, offset in adapter.designs():
        if offset is not None:
            yield f"{offset} = {_offset_code(part.design.formula)}"
        yield f"{matrix} = pd.DataFrame(index=v.index)"
        for coded in part.design.terms:
            yield from _term_code(matrix, coded, part.design)
        own = zip(part.design.coefficients, model.fit.aliased[part.columns], strict=False)
        if aliased := [coefficient.name for coefficient, is_aliased in own if is_aliased]:
            yield from comment(f"The columns before already hold all that {listing(aliased)} could tell.")
            yield wrap_call(f"{matrix} = {matrix}.drop(columns=[", map(py_string, aliased), "])")
        yield f"{matrix} = {matrix}.astype(float)"


def _offset_code(formula: Formula) -> str:
    return " + ".join(f"{frame_column(node)}.to_numpy(float)" for node in formula.offsets) or "np.zeros(len(v))"


def _term_code(matrix: str, coded: CodedTerm, design: Design) -> Iterator[str]:
    """Code that adds a term's columns, with a loop for each variable of several. The first varies fastest, as in R."""
    if not coded.term:
        yield f"{matrix}[{py_string(INTERCEPT)}] = 1"
        return
    loops: list[str] = []
    name, factors = "", []
    for i, (node, suffixes) in enumerate(zip(coded.term, coded.suffixes, strict=True)):
        label, is_factor = ":" * bool(i) + variable_label(node), node in design.levels
        if len(suffixes) == 1:
            name += _escape_braces(label + suffixes[0])
            factors.append(
                f"({frame_column(node)} == {py_string(suffixes[0])})" if is_factor else frame_column(node, suffixes[0])
            )
        else:
            each = f"{'level' if is_factor else 'j'}{i + 1 if len(coded.term) > 1 else ''}"
            loops.insert(0, f"for {each} in {py_literal(suffixes)}:")
            name += _escape_braces(label) + f"{{{each}}}"
            factors.append(
                f"({frame_column(node)} == {each})" if is_factor else f"v[{py_string(unparse(node))} + {each}]"
            )
    yield from (f"{'    ' * depth}{loop}" for depth, loop in enumerate(loops))
    key = f"f{py_string(name)}" if loops else py_string(name.replace("{{", "{").replace("}}", "}"))
    joint = " & " if all(node in design.levels for node in coded.term) else " * "
    if joint == " * " and sum(node in design.levels for node in coded.term) > 1:
        factors.sort(key=lambda factor: factor.startswith("("))  # pandas cannot multiply two truth values
    yield f"{'    ' * len(loops)}{matrix}[{key}] = {joint.join(factors)}"


def _escape_braces(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _results_code(adapter: StatsmodelsAdapter, level: float) -> Iterator[str]:
    yield f"level = {numeral(level)}"
    yield from adapter.reference_distribution_code()
    yield from adapter.results_table_code()
    yield 'results["statistic"] = results.estimate / results.std_error'
    yield 'results["p_value"] = 2 * reference.sf(results.statistic.abs())'
    yield from adapter.interval_code()
    yield 'print(results.to_string(float_format="{:.4g}".format))'
    yield from adapter.printing_code()
    yield from ['print("Theta:", theta)'] * has_theta(adapter.model)
