"""A Python script on statsmodels that repeats the analysis. It builds the design itself, so no formula is run."""

import ast
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from glmcore.design.coding import INTERCEPT, CodedTerm, Design
from glmcore.errors import listing
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.outline import Outline, Script, cautions, figure, invoked, needs_start, remark
from glmcore.export.scripts.python_data import PACKAGES, preparing, reading
from glmcore.export.scripts.python_expressions import BASES, expression, quoted
from glmcore.export.scripts.source import NUMBER, TEXT, kind_of
from glmcore.export.scripts.statsmodels_support import LINKS, family_class, has_theta, why_not, why_not_errors
from glmcore.formula.syntax import Name, Node, is_call, unparse
from glmcore.formula.terms import Formula, variable_label
from glmcore.formula.values import Factor, from_column
from glmcore.inference.sandwich import newey_west_lags
from glmcore.models.base import Model
from glmcore.models.glm import Glm

# Each line of imports, and the names that it may bring.
_IMPORTS = {
    "from typing import {}": ("Any",),
    "import {}": ("glmcore", "rdata"),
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
    if reason := why_not(model) or why_not_errors(model):
        sections.append(
            [*remark(f"This fit is by glmcore, GLM Explorer's own package: {reason}."), *_by_glmcore(outline)]
        )
    else:
        sections += [[*_frame(analysis)], [*_arrays(model)], [*cautions(model), *_fit(model)], [*_sandwich(model)]]
        sections.append([*_results(model, analysis.level)])
    recipes, used = _recipes_for("\n".join(line for section in sections for line in section))
    wanted = {line: [name for name in names if name in used] for line, names in _IMPORTS.items()}
    imports = [line.format(", ".join(names)) for line, names in wanted.items() if names]
    needs = [
        "pandas 3",
        "glm-explorer" if reason else "statsmodels",
        *filter(None, [PACKAGES.get(outline.plan.format)]),
    ]
    return outline.script(outline.opening(needs), imports, [f"\n{recipe}\n" for recipe in recipes], *sections)


@cache
def _recipes() -> dict[str, str]:
    source = Path(__file__).with_name("recipes.py").read_text("utf-8")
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
    for name in model.design.formula.names:
        if name in analysis.table.columns and kind_of(analysis.table[name]) == TEXT:
            values, target = from_column(analysis.table[name]), f"d[{quoted(name)}]"
            assert isinstance(values, Factor)
            yield invoked(f"{target} = pd.Categorical({target}, [", map(quoted, values.levels), "])")
    words = {
        "family": model.family.name,
        "link": model.link.name,
        "weights": model.spec.weights,
        "method": model.spec.method,
    }
    words["smoothing"] = model.spec.smoothing
    arguments = [quoted(unparse(outline.formula)), "d", *(f"{key}={quoted(v)}" for key, v in words.items() if v)]
    arguments += [f"power={model.spec.power}"] * (model.spec.power is not None)
    if held := model.spec.smoothness:
        arguments.append(f"smoothness={{{', '.join(f'{quoted(label)}: {value!r}' for label, value in held)}}}")
    yield invoked("model = glmcore.fit(", arguments)
    errors = (
        f", {key}={quoted(v)}"
        for key, v in (("covariance", model.spec.covariance), ("cluster", model.spec.cluster))
        if v
    )
    yield f"results = glmcore.coefficients(model, level={figure(analysis.level)}{''.join(errors)})"
    if model.smooths:
        yield "results = results[[not coefficient.in_smooth for coefficient in model.coefficients]]"
        yield "for smooth in model.smooths:"
        yield '    print(smooth.label, "effective df:", smooth.edf, "p:", smooth.test()[1])'
    yield 'print(results.to_string(float_format="{:.4g}".format))'
    yield 'print("Deviance:", glmcore.statistics(model)["deviance"])'
    if math.isfinite(model.log_likelihood):
        yield 'print("AIC:", glmcore.statistics(model)["aic"])'


def _held(node: Node, suffix: str = "") -> str:
    return f"v[{quoted(unparse(node) + suffix)}]"


def _frame(analysis: FittedAnalysis) -> Iterator[str]:
    model, formula = analysis.model, analysis.model.design.formula
    removed = (node for side in formula.sides for node in side.removed)
    extra = [Name(name) for name in (model.spec.weights, model.spec.cluster) if name is not None]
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
    if model.spec.weights is not None and not isinstance(model, Glm):
        yield f"v = v.loc[v.index.repeat({_held(Name(model.spec.weights))}.astype(int))].reset_index()"
    elif model.spec.weights is not None and "of weight zero" in model.frame.dropped:
        yield f"v = v[{_held(Name(model.spec.weights))} > 0]"


def _arrays(model: Model) -> Iterator[str]:
    response, numbers = model.design.formula.response, ".to_numpy(float)"
    yield "# The response and the design"
    weights = [] if model.spec.weights is None else [_held(Name(model.spec.weights)) + numbers]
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
    if isinstance(model, Glm):
        yield f"weights = {' * '.join(weights) or 'np.ones(len(v))'}"
    parts = model.parts if model.family.two_part else model.parts[:1]
    for part, matrix, offset in zip(parts, "XZ", ("offset", "zero_offset"), strict=False):
        if model.family.name != "multinomial" and (matrix == "X" or model.family.name.startswith("hurdle")):
            yield f"{offset} = {_offset(part.design.formula)}"
        yield f"{matrix} = pd.DataFrame(index=v.index)"
        for coded in part.design.terms:
            yield from _term(matrix, coded, part.design)
        own = zip(part.design.coefficients, model.aliased[part.columns], strict=False)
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


def _fit(model: Model) -> Iterator[str]:
    name, link = model.family.name, f"sm.families.links.{LINKS[model.link.name]}()"
    if isinstance(model, Glm):
        yield from _glm(model, link)
        return
    start, theta = "estimate, V, scores, log_likelihood = ", f"has_theta={has_theta(model)}"
    if name.startswith("hurdle"):
        yield invoked(f"{start}fit_hurdle(", ["y, X, Z", link, theta, "offset=offset", "zero_offset=zero_offset"])
    elif model.family.two_part:
        yield invoked(f"{start}fit_zero_inflated(", ["y, X, Z", quoted(model.link.name), theta, "offset=offset"])
    elif name == "ordinal":
        yield f"{start}fit_ordinal(y, X, {quoted(model.link.name)}, offset)"
    else:
        yield f"{start}fit_multinomial(y, X)"
    if model.family.two_part:
        yield 'names = [*("count_" + X.columns), *("zero_" + Z.columns)]'
    elif name == "ordinal":
        yield invoked("names = [", ["*X.columns", *map(quoted, model.parts[-1].constants)], "]")
    else:
        others = ", ".join(map(quoted, model.categories[1:]))
        yield f'names = [f"{{category}}:{{term}}" for category in [{others}] for term in X.columns]'


def _needs_units(model: Model) -> bool:
    errors = np.linalg.norm(model.covariance_root, axis=1)[model.finite]
    return isinstance(model, Glm) and len(errors) > 0 and bool(errors.max() > 1e6 * errors.min())


def _glm(model: Glm, link: str) -> Iterator[str]:
    options, start = "offset=offset, var_weights=weights", []
    if needs_start(model) and not model.infinite.any():
        yield "# This link can leave the range of the mean, so the search starts from GLM Explorer's estimates."
        yield invoked("start = [", (f"{value:.10g}" for value in model.estimates[~model.aliased]), "]")
        start = ["start * units.to_numpy()" if _needs_units(model) else "start"]
    if _needs_units(model):
        yield "# statsmodels silently drops a column that is tiny beside another, so all get the same size."
        yield from ("units = X.abs().max()", "X = X / units")
    yield f"link = {link}"
    shape = ""
    if has_theta(model):
        yield f"theta = estimate_theta({', '.join(['y, X, link', *start, options])})"
        shape = ", alpha=1 / theta"
    elif "power" in model.shape:
        yield from remark("The variance power is GLM Explorer's maximum-likelihood estimate." * (not model.spec.power))
        shape = f", var_power={figure(model.shape['power'])}"
    yield f"family = sm.families.{family_class(model)}(link{shape})"
    scale = "scale=1.0" if model.family.fixed_dispersion else 'scale="X2"'
    yield f"fit = sm.GLM(y, X, family, {options}).fit({', '.join([*start, scale])}, tol=1e-11)"
    yield "names, estimate, V = X.columns, fit.params.to_numpy(), fit.cov_params().to_numpy()"


def _sandwich(model: Model) -> Iterator[str]:
    if not model.is_robust:
        return
    yield "# Robust errors as R's sandwich package gives them, from each row's contribution to the score"
    if isinstance(model, Glm):
        yield "scores = fit.model.score_obs(estimate, scale=fit.scale)"
    if model.spec.cluster is not None:
        yield f"scores = pd.DataFrame(scores).groupby({_held(Name(model.spec.cluster))}.to_numpy()).sum().to_numpy()"
        yield "meat = scores.T @ scores / (1 - 1 / len(scores))"
    elif model.spec.covariance == "HAC":
        yield f"meat = sm.stats.sandwich_covariance.S_hac_simple(scores, nlags={newey_west_lags(model.n)})"
    else:
        if model.spec.covariance in ("HC2", "HC3"):
            yield "room = 1 - fit.get_hat_matrix_diag(observed=False)"
            power = 0.5 if model.spec.covariance == "HC2" else 1
            yield f"scores = scores / np.maximum(room, 1e-10)[:, None] ** {power}"
        yield "meat = scores.T @ scores"
    if model.spec.covariance == "HC1":
        yield f"meat *= {'(len(y) - 1)' if model.spec.cluster else 'len(y)'} / {model.df_residual:.10g}"
    yield "V = V @ meat @ V"


def _results(model: Model, level: float) -> Iterator[str]:
    is_glm = isinstance(model, Glm)
    yield f"level = {figure(level)}"
    yield f"reference = {'stats.norm' if model.inference.df == np.inf else 'stats.t(fit.df_resid)'}"
    columns = '{"estimate": estimate, "std_error": np.sqrt(np.diag(V))}'
    if has_theta(model) and not is_glm:
        yield f"results = pd.DataFrame({columns})[:-1].set_axis(names)"
        yield "theta = 1 / estimate[-1]"
    else:
        yield f"results = pd.DataFrame({columns}, names)"
    yield 'results["statistic"] = results.estimate / results.std_error'
    yield 'results["p_value"] = 2 * reference.sf(results.statistic.abs())'
    if is_glm and model.has_profile and not model.infinite.any():
        yield 'results[["conf_low", "conf_high"]] = profile_limits(fit, offset, level)'
    else:
        yield from remark("Wald intervals. The page profiles the likelihood." * model.has_profile)
        for name, sign in zip(("conf_low", "conf_high"), "-+", strict=True):
            yield f'results["{name}"] = results.estimate {sign} reference.ppf((1 + level) / 2) * results.std_error'
    if _needs_units(model):
        yield 'for name in ["estimate", "std_error", "conf_low", "conf_high"]:\n    results[name] /= units'
    yield 'print(results.to_string(float_format="{:.4g}".format))'
    yield from ['print("Deviance:", fit.deviance)'] * is_glm
    if math.isfinite(model.log_likelihood) and model.family.name != "tweedie":
        yield from [f"log_likelihood = {_log_likelihood(model)}"] * is_glm
        yield f'print("AIC:", 2 * {model.parameter_count:g} - 2 * log_likelihood)'
    yield from ['print("Theta:", theta)'] * has_theta(model)


def _log_likelihood(model: Model) -> str:
    """As R reckons it."""
    if model.response.trials is not None:
        trials = "trials" if is_call(model.design.formula.response, "cbind") else "weights"
        return f"stats.binom.logpmf(np.rint(y * {trials}), {trials}, fit.mu) @ (weights / {trials})"
    if model.family.fixed_dispersion:
        return "fit.llf"
    if model.family.name == "gaussian":
        return "family.loglike(y, fit.mu, weights, scale=fit.deviance / len(y))"
    return "family.loglike(y, fit.mu, freq_weights=weights, scale=fit.deviance / weights.sum())"
