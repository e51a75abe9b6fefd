"""From a fit to roughly filled rows to the chains' model of the response."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from glmcore.design.coding import Design
from glmcore.design.predictors import LinearPredictor
from glmcore.families.base import Family
from glmcore.families.distributional import GlmAsJointFamily
from glmcore.families.traits import Kind
from glmcore.imputation.designs import ChainDesign
from glmcore.imputation.group_effects import ChainEffects, GroupTotals
from glmcore.imputation.likelihoods import CorrelatedChains, GlmChains, HazardChains, JointChains
from glmcore.imputation.outcome import OutcomeModel
from glmcore.imputation.regression import ChainPredictor, ChainRegression
from glmcore.imputation.sampler import Sampler
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit
from glmcore.models.joint import JointFit
from glmcore.support.arrays import Floats, Integers, consecutive_slices, is_constant_within


class Groupings:
    """The ways in which a fit's rows belong together: random terms, series, clusters and strata, each once."""

    def __init__(self, fit: Fit, clusters: Integers | None) -> None:
        self.all: list[GroupTotals] = []
        self.of_terms = [self._add(each.groups.codes) for each in (fit.random_effects.terms if fit.is_mixed else ())]
        self.of_clusters = None if clusters is None else self._add(clusters)
        for codes in (fit.correlation.series.codes if fit.correlation else None, fit.response.strata):
            if codes is not None:
                self._add(np.unique(codes, return_inverse=True)[1])

    def _add(self, codes: Integers) -> GroupTotals:
        count = codes.max() + 1
        for totals in self.all:
            if totals.count == count and is_constant_within(totals.codes, codes):
                return totals
        self.all.append(GroupTotals(codes))
        return self.all[-1]

    @property
    def with_repeats(self) -> list[GroupTotals]:
        """Those that can be told from the rows themselves, and from the whole table."""
        return [totals for totals in self.all if 1 < totals.count < 0.9 * len(totals.codes)]


def outcome_model(pilot: Fit, sampler: Sampler, groupings: Groupings, refit: Callable[[int], Fit]) -> OutcomeModel:
    """The chains start at the `pilot` fit. `refit` fits the model to one chain's present values."""
    start, family, chains = sampler.read_chain(0), pilot.family, sampler.chains

    def in_chains(design: Design) -> ChainDesign:
        return ChainDesign(design, start, pilot.n, sampler.models, chains, family.has_baselines)

    glm = family.starting_glm if isinstance(family, GlmAsJointFamily) and not family.spread_is_modelled else family
    fixed, predictors, parameters = _predictors(pilot, in_chains, has_extras=not isinstance(glm, Family))
    random = [in_chains(each.design) for each in (pilot.random_effects.terms if pilot.is_mixed else ())]
    pairs = [(totals, design.columns) for totals, design in zip(groupings.of_terms, random, strict=True)]
    # Rows of one cluster are alike in ways that the model leaves out, and a value for a cluster must allow for that.
    clusters, can_vary = groupings.of_clusters, not family.has_baselines and family.kind is not Kind.NOMINAL
    if can_vary and clusters in groupings.with_repeats and clusters not in groupings.of_terms:
        pairs.append((clusters, np.ones((1, 1, pilot.n))))
    groups = [ChainEffects(totals, columns, chains, predictors[0].unit) for totals, columns in pairs]
    if pilot.is_mixed and pilot.converged:
        found = pilot.random_effects.effects
        for term, design, modes, factor in zip(groups, random, found.modes, found.factors, strict=False):
            term.start_at(design.working_coefficients(modes), design.working_coefficients(factor))
    regression: ChainRegression
    if family.has_baselines:
        regression = HazardChains(predictors[0], parameters, chains, pilot.response.comparison_sets)
    elif not isinstance(glm, Family):
        assert isinstance(pilot, JointFit)
        regression = JointChains(predictors, parameters, groups, chains, pilot.family, pilot.link, pilot.response)
    elif pilot.correlation:
        regression = CorrelatedChains(predictors[0], parameters, groups, chains, glm, pilot.link, pilot.response)
        lags = 1 if pilot.correlation.autoregression else pilot.n
        regression.correlate(
            pilot.correlation.series,
            lags,
            pilot.correlation.precision,
            lambda chain: refit(chain).correlation.precision,
        )
    else:
        regression = GlmChains(predictors[0], parameters, groups, chains, glm, pilot.link, pilot.response)
    return OutcomeModel(regression, fixed, random)


def _predictors(
    pilot: Fit, in_chains: Callable[[Design], ChainDesign], has_extras: bool
) -> tuple[list[ChainDesign], list[ChainPredictor], Floats]:
    """The design of each linear predictor that has one, all the linear predictors, and their starting parameters."""
    if isinstance(pilot, GlmFit):
        fixed, own = [in_chains(pilot.design)], pilot.estimate.coefficients
        sources = [LinearPredictor(pilot.likelihood.matrix, slice(None), pilot.likelihood.offset)]
        unit = GlmAsJointFamily(pilot.family).unit(pilot.response, pilot.link)
    else:
        assert isinstance(pilot, JointFit)
        designs = list(map(in_chains, pilot.designs))
        fixed, own = [designs[side] for side in pilot.family.sides(pilot.response)], pilot.estimate.parameters
        own, sources = own - pilot.estimate.runaway, pilot.likelihood.predictors
        unit = pilot.family.unit(pilot.response, pilot.link)
    starts = [design.working_coefficients(own[source.columns]) for design, source in zip(fixed, sources, strict=False)]
    places = consecutive_slices(map(len, starts))
    predictors = [
        ChainPredictor(design.columns, place, source.offset)
        for design, place, source in zip(fixed, places, sources, strict=False)
    ]
    predictors[0] = replace(
        predictors[0], unit=max(unit, float(sources[0].matrix.times(own[sources[0].columns]).std()))
    )
    if extras := sources[len(fixed) :] if has_extras else []:
        shift = places[-1].stop - extras[0].columns.start
        for extra in extras:
            where = slice(extra.columns.start + shift, extra.columns.stop + shift)
            predictors.append(ChainPredictor(extra.matrix.columns()[None], where, extra.offset))
        starts.append(own[extras[0].columns.start : extras[-1].columns.stop])
    return fixed, predictors, np.concatenate(starts)
