"""Adapters for mixed models: `lmer` with lmerTest's degrees of freedom, `glmer`, `gam`, `clmm` and `glmmTMB`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmcore.export.adapters.common import START_COMMENT, needs_starting_values
from glmcore.export.adapters.r import tmb
from glmcore.export.adapters.r.base import RAdapter
from glmcore.export.adapters.r.standardising import standard_slopes_comment, with_standard_slopes
from glmcore.export.scripts.outline import comment
from glmcore.export.scripts.r_expressions import r_vector
from glmcore.families.traits import Trait
from glmcore.formula.editing import write_formula
from glmcore.formula.syntax import Name, call, names_in, parse
from glmcore.models import features
from glmcore.models.model import Model

MOST_NODES = 25  # that glmer takes
BOBYQA = 'optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9, maxfun = 1e5)'


class RMixedAdapter(RAdapter):
    searches_numerically = True
    supports = features.BASIC | features.GROUPS

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        """Whether it can fit this model. R's packages stop if a group's effect carries a probability out of range."""
        can_stray = model.is_share and needs_starting_values(model)
        return model.is_mixed and not can_stray and cls.can_fit_mixed(model)

    @classmethod
    def can_fit_mixed(cls, model: Model) -> bool:
        return True

    def formula_code(self) -> str:
        """The mean's formula with each || spelled out, as glmmTMB reads it unlike lme4, and clmm not at all."""
        mean = self.as_fitted(self.model.design.formula.sides[0])
        blocks = (with_standard_slopes(self.model, block) for term in mean.random for block in term.blocks)
        return self.two_sided_code(parse(write_formula(replace(mean, random=tuple(blocks)))))

    def estimates_code(self) -> Iterator[str]:
        yield from ("estimate <- lme4::fixef(fit)", "V <- as.matrix(vcov(fit))")

    def variances_expression(self) -> str:
        return "lme4::VarCorr(fit)"

    def printing_code(self) -> Iterator[str]:
        yield from super().printing_code()
        yield from standard_slopes_comment(self.model)
        yield f"print({self.variances_expression()})"

    def quadrature_comment(self) -> Iterator[str]:
        if self.model.random_effects.nodes > 1:
            yield from comment(
                "nAGQ asks for adaptive quadrature, as on the page. Without it R uses Laplace's approximation, "
                "which is biased where groups are small."
            )

    def start_argument(self, name: str, *more: str) -> list[str]:
        estimates = self.model.fit.estimates[self.model.parts[0].columns]
        values = r_vector(f"{value:.10g}" for value in estimates[~np.isnan(estimates)])
        values = f"solve(.X$back, {values}, tol = 0)" if self.is_standardised else values
        given = ", ".join([f"{name} = {values}", *more])
        return [f"start = list({given})"] * (needs_starting_values(self.model) and not self.model.fit.infinite.any())

    @property
    def node_count(self) -> int:
        return self.model.spec.quadrature or (1 if self.model.random_effects.nodes == 1 else MOST_NODES)


class LmerAdapter(RMixedAdapter):
    families, searches_numerically = ("gaussian",), False  # it solves for its coefficients
    supports = RMixedAdapter.supports | {"cluster"}

    @classmethod
    def can_fit_mixed(cls, model: Model) -> bool:
        """Whether it is linear, and repeating rows for frequencies would move no spline's knots or scale's centre."""
        repeats = model.frequencies
        return model.is_linear and (repeats is None or not (np.any(repeats % 1) or model.frame.learned))

    def weight_arguments(self) -> list[str]:
        return super().weight_arguments() if self.model.frequencies is None else []

    def fit_code(self) -> Iterator[str]:
        if self.model.frequencies is not None:
            counts = f"d${self.names[str(self.model.spec.weights)]}"
            yield f"d <- d[rep(seq_len(nrow(d)), ifelse(is.na({counts}), 0, {counts})), ]"
        reml = f"REML = {str(self.model.random_effects.is_reml).upper()}"
        yield self.fit_call("lmerTest::lmer", reml, f"control = lme4::lmerControl({BOBYQA})")

    def inference_code(self) -> Iterator[str]:
        model = self.model
        if model.spec.cluster is None:
            yield """df <- coef(summary(fit))[, "df"]  # Satterthwaite's"""
        elif self.weight_arguments() or len(model.random_effects.terms) > 1 or model.design.formula.offsets:
            yield from self.errors.mixed_cr2_code(self.is_standardised)
        else:
            yield from self.errors.club_sandwich_code()


class GlmerAdapter(RMixedAdapter):
    families = ("binomial", "poisson")
    supports = RMixedAdapter.supports | {"cluster"}

    @classmethod
    def can_fit_mixed(cls, model: Model) -> bool:
        """Whether quadrature is used or glmmTMB cannot fit it, as glmer's Laplace fit misses the exact curvature."""
        if model.spec.cluster is not None:  # only under these links are its working weights the page's
            return model.link.name == model.family.links[0]
        return model.random_effects.nodes > 1 or not MixedTmbAdapter.can_fit_mixed(model)

    def fit_code(self) -> Iterator[str]:
        yield from self.quadrature_comment()
        family = f'family = {self.model.family.name}(link = "{self.model.link.name}")'
        control = f"control = lme4::glmerControl({BOBYQA}, tolPwrss = 1e-12)"
        yield from [START_COMMENT] * needs_starting_values(self.model)
        yield self.fit_call("lme4::glmer", family, f"nAGQ = {self.node_count}", control, *self.start_argument("fixef"))

    def inference_code(self) -> Iterator[str]:
        is_clustered = self.model.spec.cluster is not None
        return self.errors.mixed_cr2_code(self.is_standardised) if is_clustered else super().inference_code()

    def aic_expression(self) -> str | None:
        """The expression for AIC, with the saturated model's likelihood that glmer leaves out under quadrature."""
        model, y = self.model, 'lme4::getME(fit, "y")'
        if model.is_binary or model.random_effects.nodes == 1:
            return super().aic_expression()
        if not model.is_share:
            return f"AIC(fit) - 2 * sum(weights(fit) * dpois({y}, {y}, log = TRUE))"
        saturated = f"sum(dbinom(round({y} * weights(fit)), weights(fit), {y}, log = TRUE))"
        return f"AIC(fit) - 2 * {saturated}" if np.all(model.joint.likelihood.copies == 1) else None


class GammAdapter(RMixedAdapter):
    families, searches_numerically = ("gaussian", "binomial", "poisson", "negative_binomial"), False
    supports = features.BASIC | features.GROUPS | features.SMOOTHS

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        """Whether the model has smooths and only plain random intercepts, which mgcv fits as further smooths."""
        formula = model.design.formula
        is_simple = all([type(node) for node in term.group] == [Name] and not term.slopes for term in formula.random)
        is_apart = set(names_in(*formula.group_variables)).isdisjoint(names_in(*formula.all_variables))
        return bool(model.smooths) and is_simple and is_apart and model.frequencies is None

    def formula_code(self) -> str:
        groups = (f's({self.names[name]}, bs = "re")' for name in names_in(*self.model.design.formula.group_variables))
        tree = parse(write_formula(replace(self.model.design.formula, random=())))
        return " + ".join([self.two_sided_code(tree), *groups])

    def fit_code(self) -> Iterator[str]:
        model = self.model
        for name in names_in(*model.design.formula.group_variables):
            yield f"d${self.names[name]} <- factor(d${self.names[name]})"
        if not model.random_effects.is_reml or model.spec.smoothness:
            yield from comment(
                "mgcv chooses the smoothness and the groups' variance together, by REML under Laplace's approximation, "
                "so its figures differ a little from the page's."
            )
        family = "mgcv::nb" if model.family.auxiliaries and model.family.discrete else model.family.name
        yield self.fit_call("mgcv::gam", f'family = {family}(link = "{model.link.name}")', 'method = "REML"')

    def estimates_code(self) -> Iterator[str]:
        yield "estimate <- head(coef(fit), fit$nsdf)"
        yield "V <- vcov(fit)[names(estimate), names(estimate), drop = FALSE]"

    def inference_code(self) -> Iterator[str]:
        yield from self.own_df_code("mgcv") if self.model.is_linear else ["df <- Inf"]

    def printing_code(self) -> Iterator[str]:
        yield from ("print(results, digits = 4)", "print(summary(fit)$s.table)", "invisible(mgcv::gam.vcomp(fit))")


class ClmmAdapter(RMixedAdapter):
    families = ("ordinal",)

    @classmethod
    def can_fit_mixed(cls, model: Model) -> bool:
        """Whether every random term has full rank, as `clmm` gives no errors where a variance is zero."""
        pairs = zip(model.random_effects.effects.ranks, model.random_effects.terms, strict=True)
        return all(rank == len(term.columns) for rank, term in pairs)

    def fit_code(self) -> Iterator[str]:
        yield from self.quadrature_comment()
        link = f'"{self.model.link.name}"'
        if self.model.link.name == "cloglog":
            yield "# Some versions of clmm swap cloglog and loglog. A fit to three equal shares shows which."
            yield "thirds <- data.frame(y = ordered(rep(1:3, 10)), g = gl(10, 3))"
            yield 'first <- coef(ordinal::clmm(y ~ 1 + (1 | g), data = thirds, link = "cloglog", Hess = FALSE))[[1]]'
            link = 'if (abs(exp(-exp(first)) - 2 / 3) < 0.01) "cloglog" else "loglog"'
        yield self.fit_call("ordinal::clmm", f"link = {link}", f"nAGQ = {self.node_count}")

    def estimates_code(self) -> Iterator[str]:
        yield from ("estimate <- coef(fit)", "V <- vcov(fit)[names(estimate), names(estimate), drop = FALSE]")

    def back_matrix_code(self) -> Iterator[str]:
        """Code for the matrix `back`, in which a shift in the predictors moves every threshold as if an intercept."""
        yield "cuts <- seq_along(fit$alpha)"
        yield "back <- as.matrix(Matrix::bdiag(diag(length(cuts)), .X$back[-1, -1, drop = FALSE]))"
        yield "back[cuts, -cuts] <- rep(-.X$back[1, -1], each = length(cuts))"
        yield "rownames(back) <- c(names(fit$alpha), rownames(.X$back)[-1])"

    def variances_expression(self) -> str:
        return "ordinal::VarCorr(fit)"


class MixedTmbAdapter(RMixedAdapter):
    families = tmb.FAMILIES | {"binomial": "binomial", "poisson": "poisson", "student_t": "glmmTMB::t_family"}
    families |= {"zero_inflated_poisson": "poisson", "zero_inflated_negative_binomial": "glmmTMB::nbinom2"}
    families |= {f"hurdle_{name}": tmb.FAMILIES[f"truncated_{name}"] for name in ("poisson", "negative_binomial")}
    supports = RMixedAdapter.supports | features.ZERO_PART | features.DISPERSION_FORMULA

    @classmethod
    def can_fit_mixed(cls, model: Model) -> bool:
        """Whether glmmTMB suits the model: its weights multiply the log-likelihood, and its zero part is a logit."""
        family, has_prior_weights = model.family, model.spec.weights is not None and model.frequencies is None
        links = ("logit",) if family.two_part else (*tmb.LINKS, "inverse", "sqrt")
        has_precisions = has_prior_weights and family.weights_are_precisions
        return model.link.name in links and not has_precisions and not model.fit.aliased.any()

    def weight_arguments(self) -> list[str]:
        """The `weights` argument alone, as glmmTMB has no `subset`, and a weight of zero does it no harm."""
        return super().weight_arguments()[:1]

    def fit_code(self) -> Iterator[str]:
        model, formula = self.model, self.model.design.formula
        yield from [START_COMMENT] * needs_starting_values(model)
        if model.random_effects.nodes > 1:
            yield from comment(
                "glmmTMB has only Laplace's approximation, so its figures differ a little from the page's, which are "
                "by adaptive quadrature. Choose Laplace on the page, or quadrature=1 in glmcore, to get the same."
            )
        options = [f'family = {self.families[model.family.name]}(link = "{model.parts[0].link}")']
        if model.family.two_part:
            zero = model.family.zero_part(formula)
            if Trait.HURDLE in model.family.traits:  # its zero part is for a zero, so an offset acts the other way
                zero = replace(zero, offsets=tuple(call("-", call("(", offset)) for offset in zero.offsets))
            options.append(f"ziformula = ~{self.right_side(self.as_fitted(zero, 1))}")
        if formula.dispersion is not None:
            options.append(f"dispformula = ~{self.right_side(self.as_fitted(formula.dispersion, 1))}")
        options += tmb.cut_point_arguments(model)
        yield self.fit_call("glmmTMB::glmmTMB", *options, *self.start_argument("beta", self.variance_start_argument()))

    def variance_start_argument(self) -> str:
        """Small log SDs and zero correlations to start from, as glmmTMB's SD of 1 can carry the mean out of range."""
        model, values = self.model, list[str]()
        eta = model.joint.likelihood.at(model.random_effects.estimate.parameters).etas[0]
        log_sd = np.log(max(np.abs(eta).min(), 1e-6) / 20)
        for count in (len(each.columns) for each in model.random_effects.terms):
            values += [f"{log_sd:.1f}"] * count + ["0"] * (count * (count - 1) // 2)
        return f"theta = {r_vector(values)}"

    def estimates_code(self) -> Iterator[str]:
        if self.model.family.two_part:
            sign = "-" * (Trait.HURDLE in self.model.family.traits)
            if sign:
                yield "# The page's zero part is for a count above zero, so its signs are reversed."
            yield f"parts <- list(count = glmmTMB::fixef(fit)$cond, zero = {sign}glmmTMB::fixef(fit)$zi)"
            yield 'estimate <- setNames(unlist(parts), sub(".", "_", names(unlist(parts)), fixed = TRUE))'
            yield "V <- vcov(fit, full = TRUE)[seq_along(estimate), seq_along(estimate)]"
        else:
            yield from tmb.tmb_estimates_code(self.model)

    def aic_expression(self) -> str:
        return "AIC(fit)"

    def theta_expression(self) -> str:
        return "sigma(fit)"

    def variances_expression(self) -> str:
        return "glmmTMB::VarCorr(fit)"
