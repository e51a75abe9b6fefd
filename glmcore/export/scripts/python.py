"""A Python script on statsmodels that repeats the analysis. It builds the design itself, so no formula is run."""

import ast
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from glmcore.design.coding import INTERCEPT, CodedTerm, Design
from glmcore.errors import listing
from glmcore.export.adapters.common import has_theta
from glmcore.export.adapters.python import script_adapter
from glmcore.export.adapters.python.base import StatsModel
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.outline import Outline, Script, cautions, figure, invoked, remark
from glmcore.export.scripts.python_data import PACKAGES, preparing, reading
from glmcore.export.scripts.python_expressions import BASES, expression, quoted
from glmcore.export.scripts.reading_plan import NUMBER, TEXT, kind_of
from glmcore.formula.syntax import Name, Node, is_call, names_in, unparse
from glmcore.formula.terms import Formula, variable_label
from glmcore.formula.values import Factor, from_column
from glmcore.models import features

# Each line of imports, and the names that it may bring.
_IMPORTS = {
    "from typing import {}": ("Any",),
    "import {}": ("glmcore", "pyreadstat", "rdata"),
    "import numpy as {}": ("np",),
    "import pandas as {}": ("pd",),
    "import statsmodels.api as {}": ("sm",),
    "from scipy import {}": ("interpolate", "linalg", "optimize", "special", "stats"),
    "from statsmodels.discrete.truncated_model import {}": ("TruncatedLFNegativeBinomialP", "TruncatedLFPoisson"),
    "from statsmodels.miscmodels.ordinal_model import {}": ("OrderedModel",),
    "from statsmodels.tools.numdiff import {}": ("approx_fprime",),
}


def python_script(analysis: FittedAnalysis) -> Script:
    outline, model = Outline(analysis, in_r=False), analysis.model
    sections = [[*reading(outline.plan)], [*preparing(outline)]]
    if isinstance(adapter := script_adapter(model), str):
        because = f"This fit is by glmcore, GLM Explorer's own package: {adapter}."
        sections.append([*remark(because), *_by_glmcore(outline)])
    else:
        sections += [[*_frame(analysis, adapter)], [*_arrays(adapter)], [*cautions(model), *adapter.fit()]]
        if model.errors.is_robust:
            about = "# Robust errors as R's sandwich package gives them, from each row's contribution to the score"
            sections.append([about, *adapter.errors(_held(Name(model.spec.cluster or "")))])
        sections.append([*_results(adapter, analysis.level)])
    recipes, used = _recipes_for("\n".join(line for section in sections for line in section))
    wanted = {line: [name for name in names if name in used] for line, names in _IMPORTS.items()}
    imports = [line.format(", ".join(names)) for line, names in wanted.items() if names]
    needs = [
        "pandas 3",
        "glm-explorer" if isinstance(adapter, str) else "statsmodels",
        *filter(None, [PACKAGES.get(outline.plan.format)]),
    ]
    return outline.script(outline.opening(needs), imports, [f"\n{recipe}\n" for recipe in recipes], *sections)


@cache
def _recipes() -> dict[str, str]:
    source = Path(__file__).with_name("python_helpers.py").read_text("utf-8")
    functions = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    return {function.name: str(ast.get_source_segment(source, function)) for function in functions}


def _recipes_for(code: str) -> tuple[list[str], set[str]]:
    """The functions that the code needs, and every name that it and they use."""
    used: set[str] = set()
    pending = [code]
    while pending:
        names = {node.id for node in ast.walk(ast.parse(pending.pop())) if isinstance(node, ast.Name)} - used
        used |= names
        pending += [source for name, source in _recipes().items() if name in names]
    return [source for name, source in _recipes().items() if name in used], used


def _by_glmcore(outline: Outline) -> Iterator[str]:
    analysis, model = outline.analysis, outline.analysis.model
    if model.errors.choice.survey is not None:
        yield "# A subgroup's errors depend on the rest of the survey too, so the fit is given every row."
        yield "d, without = whole, tuple(map(str, whole.index.difference(d.index)))"
    for name in model.design.formula.names:
        if name in analysis.table.columns and kind_of(analysis.table[name]) == TEXT:
            values, target = from_column(analysis.table[name]), f"d[{quoted(name)}]"
            assert isinstance(values, Factor)
            yield invoked(f"{target} = pd.Categorical({target}, [", map(quoted, values.levels), "])")
    given = {name: value for name, value in model.spec.options if name not in features.ROW_FILTERS}
    given = {"family": model.spec.family, "link": model.spec.link} | given
    options = {name: quoted(v) if isinstance(v, str) else repr(v) for name, v in given.items()}
    if held := model.spec.smoothness:
        options["smoothness"] = f"{{{', '.join(f'{quoted(label)}: {value!r}' for label, value in held)}}}"
    if model.errors.choice.survey is not None:
        options["without"] = "without"
    arguments = [quoted(unparse(outline.formula)), "d", *(f"{name}={value}" for name, value in options.items())]
    yield invoked("model = glmcore.fit(", arguments)
    yield f"results = glmcore.coefficients(model, level={figure(analysis.level)})"
    if model.smooths:
        yield "results = results[[not coefficient.in_smooth for coefficient in model.coefficients]]"
        yield "for smooth in model.smooths:"
        yield '    print(smooth.label, "effective df:", smooth.edf, "p:", smooth.test()[1])'
    yield 'print(results.to_string(float_format="{:.4g}".format))'
    if model.is_mixed:
        yield f"print(glmcore.variance_components(model, level={figure(analysis.level)}).iloc[:, 3:])"
    else:
        yield 'print("Deviance:", glmcore.statistics(model)["deviance"])'
    if math.isfinite(model.fit.log_likelihood):
        yield 'print("AIC:", glmcore.statistics(model)["aic"])'


def _held(node: Node, suffix: str = "") -> str:
    return f"v[{quoted(unparse(node) + suffix)}]"


def _frame(analysis: FittedAnalysis, adapter: StatsModel) -> Iterator[str]:
    model, formula = analysis.model, analysis.model.design.formula
    removed = (node for side in formula.sides for node in side.removed)
    extra = [Name(name) for name in (model.spec.weights, model.spec.cluster) if name is not None]
    extra += [Name(name) for name in names_in(*formula.group_variables)]
    textual = {node for part in model.parts for node in part.design.levels}
    textual |= {formula.response} if model.categories or model.response.event is not None else set()
    yield "# The model's variables, on the rows where all are known"
    yield "v = pd.DataFrame(index=d.index)"
    for node in dict.fromkeys([formula.response, *formula.all_variables, *formula.all_offsets, *removed, *extra]):
        code = expression(node, analysis.table if node in extra else model.frame.data)
        if is_call(node, "cbind", *BASES):
            yield f"v = v.join({code.text}.add_prefix({quoted(unparse(node))}))"
        else:
            is_level = node in textual or (code.kind == TEXT and node != formula.response)
            yield f"{_held(node)} = {code.to(TEXT if is_level else NUMBER).text}"
    yield "v = v.dropna()"
    if is_call(formula.response, "cbind") and model.frame.dropped.keys() & {"without trials", "of weight zero"}:
        yield f"v = v[{_held(formula.response, '1')} + {_held(formula.response, '2')} > 0]"
    if model.spec.weights is not None and adapter.repeats_rows:
        yield f"v = v.loc[v.index.repeat({_held(Name(model.spec.weights))}.astype(int))].reset_index()"
    elif model.spec.weights is not None and "of weight zero" in model.frame.dropped:
        yield f"v = v[{_held(Name(model.spec.weights))} > 0]"


def _arrays(adapter: StatsModel) -> Iterator[str]:
    model = adapter.model
    response, numbers = model.design.formula.response, ".to_numpy(float)"
    yield "# The response and the design"
    weights = [] if model.spec.weights is None or adapter.repeats_rows else [_held(Name(model.spec.weights)) + numbers]
    if is_call(response, "cbind"):
        yield f"trials = ({_held(response, '1')} + {_held(response, '2')}){numbers}"
        yield f"y = {_held(response, '1')}{numbers} / trials"
        weights.append("trials")
    elif model.categories:
        yield invoked(f"y = pd.Categorical({_held(response)}, [", map(quoted, model.categories), "]).codes")
    elif model.response.event is not None:
        yield f"y = ({_held(response)} == {quoted(model.response.event)}){numbers}"
    else:
        yield f"y = {_held(response)}{numbers}"
    if model.glm:
        yield f"weights = {' * '.join(weights) or 'np.ones(len(v))'}"
    for part, matrix, offset in adapter.designs():
        if offset is not None:
            yield f"{offset} = {_offset(part.design.formula)}"
        yield f"{matrix} = pd.DataFrame(index=v.index)"
        for coded in part.design.terms:
            yield from _term(matrix, coded, part.design)
        own = zip(part.design.coefficients, model.fit.aliased[part.columns], strict=False)
        if aliased := [coefficient.name for coefficient, is_aliased in own if is_aliased]:
            yield from remark(f"The columns before already hold all that {listing(aliased)} could tell.")
            yield invoked(f"{matrix} = {matrix}.drop(columns=[", map(quoted, aliased), "])")
        yield f"{matrix} = {matrix}.astype(float)"


def _offset(formula: Formula) -> str:
    return " + ".join(f"{_held(node)}.to_numpy(float)" for node in formula.offsets) or "np.zeros(len(v))"


def _term(matrix: str, coded: CodedTerm, design: Design) -> Iterator[str]:
    """A loop for each variable with several columns. The first varies fastest, as in R."""
    if not coded.term:
        yield f"{matrix}[{quoted(INTERCEPT)}] = 1"
        return
    loops: list[str] = []
    name, factors = "", []
    for i, (node, suffixes) in enumerate(zip(coded.term, coded.suffixes, strict=True)):
        label, is_factor = ":" * bool(i) + variable_label(node), node in design.levels
        if len(suffixes) == 1:
            name += _braced(label + suffixes[0])
            factors.append(f"({_held(node)} == {quoted(suffixes[0])})" if is_factor else _held(node, suffixes[0]))
        else:
            each = f"{'level' if is_factor else 'j'}{i + 1 if len(coded.term) > 1 else ''}"
            loops.insert(0, f"for {each} in [{', '.join(map(quoted, suffixes))}]:")
            name += _braced(label) + f"{{{each}}}"
            factors.append(f"({_held(node)} == {each})" if is_factor else f"v[{quoted(unparse(node))} + {each}]")
    yield from (f"{'    ' * depth}{loop}" for depth, loop in enumerate(loops))
    key = f"f{quoted(name)}" if loops else quoted(name.replace("{{", "{").replace("}}", "}"))
    joint = " & " if all(node in design.levels for node in coded.term) else " * "
    if joint == " * " and sum(node in design.levels for node in coded.term) > 1:
        factors.sort(key=lambda factor: factor.startswith("("))  # pandas cannot multiply two truth values
    yield f"{'    ' * len(loops)}{matrix}[{key}] = {joint.join(factors)}"


def _braced(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _results(adapter: StatsModel, level: float) -> Iterator[str]:
    yield f"level = {figure(level)}"
    yield from adapter.reference()
    yield from adapter.table()
    yield 'results["statistic"] = results.estimate / results.std_error'
    yield 'results["p_value"] = 2 * reference.sf(results.statistic.abs())'
    yield from adapter.limits()
    yield 'print(results.to_string(float_format="{:.4g}".format))'
    yield from adapter.closing()
    yield from ['print("Theta:", theta)'] * has_theta(adapter.model)
