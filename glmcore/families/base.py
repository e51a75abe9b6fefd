"""The base classes of the families, and the response as a family reads it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmcore.design.frame import Frame
from glmcore.errors import InputError, UnusableRowsError
from glmcore.families.links import Link
from glmcore.families.matched_sets import MatchedSets
from glmcore.families.risk_sets import RiskSets
from glmcore.families.row_likelihood import Curvature, RowLikelihood, collapse_if_constant
from glmcore.families.traits import Auxiliary, Kind, Trait
from glmcore.formula.survival import measured_part
from glmcore.formula.syntax import Call, Node, plain_name
from glmcore.formula.terms import Formula
from glmcore.labels import NO_LABELS, Labels
from glmcore.support.arrays import Floats, Integers, Mask, in_chunks
from glmcore.support.lazy import cached_property

_DISCRETE = frozenset([Kind.COUNT, Kind.TRIALS, Kind.ORDERED, Kind.NOMINAL])
_BY_ROW = "y", "weights", "trials", "repeats", "censoring", "start", "strata"
_UP_TO_ONE = frozenset([Kind.TRIALS, Kind.PROPORTION, Kind.ORDERED, Kind.NOMINAL])


@dataclass(frozen=True)
class Response:
    """A response as its family reads it: the values, their weights, and any trials or categories."""

    y: Floats  # a share, for the binomial
    weights: Floats  # prior weights, times the trials
    trials: Floats | None = None  # only for grouped binomial data
    event: str | None = None  # the level of a text response that counts as a success
    categories: tuple[str, ...] = ()  # the levels that y numbers, for an ordinal or multinomial response
    empty_categories: tuple[str, ...] = ()
    order_is_known: bool = True  # false for categories that stand in alphabetical order for want of any other
    repeats: Floats | None = None  # the factor in `weights` that counts cases, and makes no row more precise
    censoring: Floats | None = None  # 1 where the true value lies above y, −1 where it lies below, and 0 where it is y
    start: Floats | None = None  # the time after which a row is at risk
    strata: Integers | None = None  # the code of each row's stratum or matched set
    labels: Labels = NO_LABELS  # of its table, for the words that say what a coefficient acts on

    def rows(self, rows: slice | Integers | Mask) -> "Response":
        by_row = {name: values for name in _BY_ROW if (values := getattr(self, name)) is not None}
        return replace(self, **{name: values[rows] for name, values in by_row.items()})

    @property
    def observed(self) -> Mask:
        """Which rows are not censored."""
        return np.ones(len(self.y), dtype=bool) if self.censoring is None else self.censoring == 0

    @property
    def rarer_outcomes(self) -> float:
        """For shares, the number of events or of non-events, whichever is less."""
        return float(np.minimum(self.y @ self.weights, (1 - self.y) @ self.weights))

    @cached_property
    def risk_sets(self) -> RiskSets:
        return RiskSets(self.y, self.observed, self.weights, self.start, self.strata)

    @property
    def comparison_sets(self) -> RiskSets:
        """The risk sets of times. Matched sets are one each, in which the cases end and the controls do not."""
        if self.censoring is not None:
            return self.risk_sets
        return RiskSets(np.ones(len(self.y)), self.y == 1, self.weights, None, self.strata)

    @cached_property
    def matched_sets(self) -> MatchedSets:
        assert self.strata is not None
        return MatchedSets(self.y, self.strata)

    @property
    def counts(self) -> Floats:
        """The number of cases that each row stands for."""
        return np.ones(len(self.y)) if self.repeats is None else self.repeats

    @property
    def cases(self) -> float:
        """The total number of cases."""
        return len(self.y) if self.repeats is None else float(self.repeats.sum())

    @property
    def per_case(self) -> "Response":
        """The response with each row standing for one case."""
        return self if self.repeats is None else replace(self, weights=self.weights / self.repeats, repeats=None)

    def name(self, node: Node) -> str:
        """The response's name for a reader: 'died' of cbind(died, total - died), or 'status = dead'."""
        name = plain_name(outcome_of(node))
        return name if self.event is None else f"{name} = {self.event}"

    def title(self, node: Node) -> str:
        """The same in the table's labels. A column of 0 and 1 names its event too, if 1 has a label that tells more."""
        title = self.labels.of(outcome := outcome_of(node))
        if self.event is not None:
            return f"{title} = {self.labels.level_of(outcome, self.event)}"
        event = self.labels.level_of(outcome, "1")
        is_named = event.casefold() not in ("1", "yes") and not self.categories and np.isin(self.y, (0, 1)).all()
        return f"{title} = {event}" if is_named else title

    def typical(self, count: int) -> "Response":
        """A response for new rows, with the median precision and trials, and no outcome yet."""
        trials = None if self.trials is None else np.full(count, np.ceil(np.median(self.trials)))
        weights = np.full(count, np.median(self.per_case.weights))
        unknown = replace(self, repeats=None, censoring=None, start=None, strata=None)
        return replace(unknown, y=np.full(count, np.nan), weights=weights, trials=trials)


def outcome_of(response: Node) -> Node:
    """What a response measures: died, of cbind(died, total - died)."""
    node = measured_part(response)
    while isinstance(node, Call) and node.function in ("cbind", "factor", "relevel"):
        node = node.arguments[0]
    return node


class BaseFamily(ABC):
    """The base class of every response distribution, with one linear predictor or several."""

    name: str
    title: str
    kind: Kind
    base_family: str  # the name of the simplest related family, from which this one differs only by its `traits`
    traits = Trait.NONE
    links: tuple[str, ...]  # R's default stands first
    common_links: tuple[str, ...] = ()  # worth comparing, where there are more than `safe_link`
    firth_links: tuple[str, ...] = ()
    auxiliaries: tuple[Auxiliary, ...] = ()
    takes_dispersion_formula = False  # for the first auxiliary parameter
    takes_power = False
    takes_gcv = False  # or else only REML can choose a smoothness
    fixed_dispersion = False  # whether the likelihood leaves no dispersion to estimate afterwards
    weights_are_precisions = False  # or else a weight multiplies the row's log-likelihood
    is_normal = False  # whether Pearson's residuals are themselves normal, with one variance
    shares_offsets = False  # whether a zero part has the count part's offsets, unless the formula says otherwise
    takes_censoring = False  # whether its response may be a call of Surv
    has_baselines = False  # whether each stratum has its own, which the likelihood conditions away, and no intercept
    alternative_families: tuple[str, ...] = ()  # for the same responses, with a spread or a hazard of another shape
    fallback: str | None = None  # the family to offer for a response that this one refuses
    why_no_maximum = ""  # where a fit can fail for a reason other than its link

    @property
    def a_model(self) -> str:
        """'a Poisson model' or 'an ordinal model', for a sentence."""
        return f"{'an' if self.title[0] in 'aeiou' else 'a'} {self.title} model"

    def is_linear(self, link: str | None) -> bool:
        """Whether this is the linear model under that link, where None is the family's default."""
        return self.is_normal and (link or self.links[0]) == "identity"

    @property
    def mean_range(self) -> tuple[float, float]:
        return (-np.inf, np.inf) if self.kind is Kind.CONTINUOUS else (0, 1 if self.kind in _UP_TO_ONE else np.inf)

    @property
    def discrete(self) -> bool:
        return self.kind in _DISCRETE

    @property
    def has_point_mass(self) -> bool:
        """Whether a row can be fitted with certainty, which is what lets a coefficient be infinite."""
        return self.discrete or self.kind is Kind.AMOUNT

    @property
    def has_likelihood(self) -> bool:
        return Trait.QUASI not in self.traits

    @property
    def two_part(self) -> bool:
        """Whether it has a zero part beside its count part, so that its formula takes a |."""
        return bool(self.traits & Trait.TWO_PART)

    @property
    def safe_link(self) -> str:
        """The link that always gives a valid mean."""
        return "logit" if "logit" in self.links else "identity" if self.kind is Kind.CONTINUOUS else "log"

    @property
    def constants(self) -> tuple[Auxiliary, ...]:
        """The auxiliary parameters that are the same in every row, and so are not coefficients."""
        return self.auxiliaries

    @property
    def extra_parameters(self) -> int:
        """The number of parameters beyond the coefficients, as the AIC counts them."""
        return len(self.constants)

    def is_limit_of(self, other: "BaseFamily") -> bool:
        """Whether it is a limiting case of `other`, as the Poisson is of the negative binomial."""
        is_relative = self.base_family == other.base_family and self.traits != other.traits
        return is_relative and self.traits == other.traits & ~Trait.LOOSER

    def estimates_variances(self, link: str, has_groups: bool, models_spread: bool) -> bool:
        """Whether its fit estimates a variance that R's errors take as known: in any but a GLM or a linear model."""
        has_own, is_linear = bool(self.auxiliaries) and self.fixed_dispersion, self.is_linear(link)
        return models_spread or (not is_linear and (has_groups or has_own))

    def with_power(self, power: float) -> "BaseFamily":
        raise InputError(f"Only the Tweedie family has a power. Leave it out of {self.a_model}.")

    @abstractmethod
    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        """Each row's log-likelihood and derivatives. Each η may be a stack, with the rows along its last axis."""

    def copies(self, response: Response) -> Floats:
        """The weight by which each row's log-likelihood is multiplied."""
        if self.weights_are_precisions:
            return response.counts
        return response.weights if response.trials is None else response.weights / response.trials

    def subject(self, node: Node, response: Response, link: Link) -> str:
        """A phrase for what a coefficient of the mean acts on, such as "the odds of died"."""
        if self.kind is Kind.TRIALS:
            return f"the {link.acts_on} of {response.title(node)}"
        return f"the mean of {response.labels.of(node)}"

    def default_zero_offsets(self, formula: Formula) -> tuple[Node, ...]:
        return formula.offsets if self.shares_offsets else ()

    def zero_part(self, formula: Formula) -> Formula:
        """The zero part's formula: the one after the |, or else the count part's fixed terms."""
        return formula.zero or replace(formula, offsets=self.default_zero_offsets(formula), random=())

    def adapt_formula(self, formula: Formula, old: "BaseFamily", before: Formula | None = None) -> Formula:
        """Adapt a formula's zero part to this family, from the `old` one or from `before` a change of offsets.

        A zero part whose offsets were the usual ones keeps to the usual ones.
        """
        if formula.zero is None or not self.two_part:
            return replace(formula, zero=None)
        if formula.zero.offsets != old.default_zero_offsets(before or formula):
            return formula
        return replace(formula, zero=replace(formula.zero, offsets=self.default_zero_offsets(formula)))

    def outcomes(self, response: Response) -> Floats:
        """The response on the scale of its distribution: successes, not shares."""
        return response.y

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        y = frame.numbers(node, f"response of {self.a_model}")
        for wrong, advice in self.invalid_responses(y):
            if (wrong := wrong & (weights > 0)).any():
                rows = frame.index[wrong] if self.kind is Kind.POSITIVE else ()  # the others' advice is another family
                raise UnusableRowsError(f"{plain_name(node)} {frame.where(wrong, y)}. {advice}", rows)
        return Response(y, weights)

    def invalid_responses(self, y: Floats) -> list[tuple[Mask, str]]:
        """Masks of the values that this family cannot produce, each with advice for the user."""
        return []


class Family(BaseFamily):
    """A GLM's family, with the variance and deviance functions that IRLS needs (McCullagh and Nelder, 1989)."""

    canonical_link: str | None = None
    takes_gcv = True

    @abstractmethod
    def variance(self, mu: Floats) -> Any: ...

    @abstractmethod
    def variance_derivative(self, mu: Floats) -> Any: ...

    @abstractmethod
    def unit_deviance(self, y: Floats, mu: Floats) -> Floats: ...

    @abstractmethod
    def log_likelihood(self, response: Response, mu: Floats, deviance: float) -> float:
        """The total log-likelihood, as R's `logLik` gives it."""

    @abstractmethod
    def distribution(self, response: Response, mu: Floats, dispersion: Any) -> Any:
        """The distribution of `outcomes(response)`."""

    def saturated_likelihood(self, response: Response, log_precision: Floats) -> tuple[Any, Any, Any]:
        """Each row's log-likelihood where μ = y, and its first two derivatives in the log precision."""
        return 0, 0, 0

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        (eta, *logs), y = etas, response.y
        power = self.auxiliaries[0].power if logs else 0
        log_dispersion = power * logs[0] if logs else 0
        log_precision = collapse_if_constant(np.log(response.weights / self.copies(response)) - log_dispersion)
        mu, precision = link.valid_mean(eta), np.exp(log_precision)
        saturated, saturated_d1, saturated_d2 = self.saturated_likelihood(response, log_precision)
        half_deviance = precision * self.unit_deviance(y, mu) / 2
        slope, variance = link.derivative(eta, mu), self.variance(mu)
        score_factor = precision * slope / variance
        score = score_factor * (y - mu)

        def curvature() -> Curvature:
            log_factor_d1 = link.second_derivative_ratio(eta, mu) - slope * self.variance_derivative(mu) / variance
            yield 0, 0, score_factor * slope - score * log_factor_d1
            if logs:
                yield from ((0, 1, power * score), (1, 1, power**2 * (half_deviance - saturated_d2)))

        scores = [score, power * (half_deviance - saturated_d1)] if logs else [score]
        return RowLikelihood(saturated - half_deviance, scores, curvature)

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        return self.distribution(response, mu, np.exp(self.auxiliaries[0].power * logs[0]) if logs else 1)

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        dispersion = max(self.deviance(response, mu) / response.cases, 1e-300)
        return [dispersion ** (1 / auxiliary.power) for auxiliary in self.auxiliaries]

    def deviance(self, response: Response, mu: Floats) -> Any:
        return in_chunks(lambda mu, y: self.unit_deviance(y, mu), mu, response.y) @ response.weights

    def starting_mean(self, response: Response) -> Floats:
        return response.y

    @property
    def shape(self) -> dict[str, float]:
        """The parameters of the variance function, by their names in `statistics`."""
        return {}

    def with_estimated_shape(self, response: Response, mu: Floats, extra_score: float = 0) -> "Family":
        """The family with its θ or power estimated by maximum likelihood at these means.

        `extra_score` is the slope of a further term in the log-likelihood, such as REML's, in log θ or the power.
        """
        return self

    def with_shape_shifted(self, step: float) -> "Family":
        """The family with its log θ or power moved by `step`, for a finite difference."""
        return self

    def has_same_shape(self, other: Any) -> bool:
        """Whether the two families' θ or power agree so closely that estimating it again would be wasted."""
        return True

    def notes(self) -> tuple[str, ...]:
        return ()

    def ml_dispersion(self, response: Response, deviance: float, df_used: float = 0) -> float:
        """The dispersion by maximum likelihood, or by REML where `df_used` coefficients are integrated out."""
        return deviance / (response.cases - df_used)

    def dispersion_of_distribution(self, response: Response, deviance: float, pearson: float) -> float:
        """The dispersion to use in the fitted distribution: by default, Pearson's estimate."""
        return pearson


def y_log_ratio(y: Floats, mu: Floats) -> Floats:
    """y log(y / μ), which is 0 at y = 0. Several times faster than SciPy's `xlogy`."""
    return y * np.log(y / mu + 1e-300)


def is_fractional(values: Floats) -> Mask:
    return np.abs(values - np.rint(values)) > 1e-7
