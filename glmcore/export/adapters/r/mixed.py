"""Mixed models: `lmer` with lmerTest's degrees of freedom, `glmer`, `clmm` and `glmmTMB`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmcore.errors import listing
from glmcore.export.adapters.common import START_REMARK, needs_start
from glmcore.export.adapters.r import tmb
from glmcore.export.adapters.r.base import RModel
from glmcore.export.adapters.r.standardising import awkward_slopes, with_standard_slopes
from glmcore.export.scripts.outline import remark
from glmcore.export.scripts.r_expressions import vector
from glmcore.families.traits import Trait
from glmcore.formula.editing import write
from glmcore.formula.syntax import Call, Name, call, names_in, parse, plain
from glmcore.models import features
from glmcore.models.model import Model

MOST_NODES = 25  # that glmer takes
BOBYQA = 'optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9, maxfun = 1e5)'


class RMixedModel(RModel):
    searches = True
    supports = features.BASIC | features.GROUPS

    @classmethod
    def takes(cls, model: Model) -> bool:
        """R's packages stop when a group's effect carries a probability out of range."""
        can_stray = model.is_share and needs_start(model)
        return model.is_mixed and not can_stray and cls.takes_mixed(model)

    @classmethod
    def takes_mixed(cls, model: Model) -> bool:
        return True

    def formula(self) -> str:
        """The mean's, with each || spelled out: glmmTMB reads one otherwise than lme4 does, and clmm not at all."""
        mean = self.part(self.model.design.formula.sides[0])
        blocks = (with_standard_slopes(self.model, block) for term in mean.random for block in term.blocks)
        tree = parse(write(replace(mean, random=tuple(blocks))))
        assert isinstance(tree, Call)
        return self.code(call("~", self.response(tree.arguments[0]), tree.arguments[1]))

    def estimates(self) -> Iterator[str]:
        yield from ("estimate <- lme4::fixef(fit)", "V <- as.matrix(vcov(fit))")

    def variances(self) -> str:
        return "lme4::VarCorr(fit)"

    def closing(self) -> Iterator[str]:
        yield from super().closing()
        if slopes := listing(map(plain, awkward_slopes(self.model))):
            yield from remark(f"The search needed {slopes} standardised, so these are for that. The page's are not.")
        yield f"print({self.variances()})"

    def nodes(self) -> Iterator[str]:
        if self.model.random_effects.nodes > 1:
            yield from remark(
                "nAGQ asks for adaptive quadrature, as on the page. Without it R uses Laplace's approximation, "
                "which is biased where groups are small."
            )

    def start(self, name: str, *more: str) -> list[str]:
        estimates = self.model.fit.estimates[self.model.parts[0].columns]
        values = vector(f"{value:.10g}" for value in estimates[~np.isnan(estimates)])
        values = f"solve(.X$back, {values}, tol = 0)" if self.is_standardised else values
        given = ", ".join([f"{name} = {values}", *more])
        return [f"start = list({given})"] * (needs_start(self.model) and not self.model.fit.infinite.any())

    @property
    def node_count(self) -> int:
        return self.model.spec.quadrature or (1 if self.model.random_effects.nodes == 1 else MOST_NODES)


class Lmer(RMixedModel):
    families, searches = ("gaussian",), False  # it solves for its coefficients

    @classmethod
    def takes_mixed(cls, model: Model) -> bool:
        """Frequencies are met by repeating rows, which would move a spline's knots or a scale's centre."""
        repeats = model.frequencies
        return model.is_linear and (repeats is None or not (np.any(repeats % 1) or model.frame.learned))

    def weights(self) -> list[str]:
        return super().weights() if self.model.frequencies is None else []

    def fit(self) -> Iterator[str]:
        if self.model.frequencies is not None:
            counts = f"d${self.names[str(self.model.spec.weights)]}"
            yield f"d <- d[rep(seq_len(nrow(d)), ifelse(is.na({counts}), 0, {counts})), ]"
        yield self.call(
            "lmerTest::lmer",
            f"REML = {str(self.model.random_effects.is_reml).upper()}",
            f"control = lme4::lmerControl({BOBYQA})",
        )

    def inference(self) -> Iterator[str]:
        yield """df <- coef(summary(fit))[, "df"]  # Satterthwaite's"""


class Glmer(RMixedModel):
    families = ("binomial", "poisson")

    @classmethod
    def takes_mixed(cls, model: Model) -> bool:
        """Its Laplace fit stops short of the exact curvature, so that one is left to glmmTMB where it can be."""
        return model.random_effects.nodes > 1 or not MixedTmb.takes_mixed(model)

    def fit(self) -> Iterator[str]:
        yield from self.nodes()
        family = f'family = {self.model.family.name}(link = "{self.model.link.name}")'
        control = f"control = lme4::glmerControl({BOBYQA}, tolPwrss = 1e-12)"
        yield from [START_REMARK] * needs_start(self.model)
        yield self.call("lme4::glmer", family, f"nAGQ = {self.node_count}", control, *self.start("fixef"))

    def aic(self) -> str | None:
        """Under quadrature, glmer leaves the saturated model's likelihood out of its own."""
        model, y = self.model, 'lme4::getME(fit, "y")'
        if model.is_binary or model.random_effects.nodes == 1:
            return super().aic()
        if not model.is_share:
            return f"AIC(fit) - 2 * sum(weights(fit) * dpois({y}, {y}, log = TRUE))"
        saturated = f"sum(dbinom(round({y} * weights(fit)), weights(fit), {y}, log = TRUE))"
        return f"AIC(fit) - 2 * {saturated}" if np.all(model.joint.likelihood.copies == 1) else None


class Gamm(RMixedModel):
    families, searches = ("gaussian", "binomial", "poisson", "negative_binomial"), False
    supports = features.BASIC | features.GROUPS | features.SMOOTHS

    @classmethod
    def takes(cls, model: Model) -> bool:
        """mgcv takes a random intercept as one more smooth, of a factor."""
        formula = model.design.formula
        is_simple = all(
            len(term.group) == 1 and isinstance(term.group[0], Name) and not term.slopes for term in formula.random
        )
        is_apart = set(names_in(*formula.group_variables)).isdisjoint(names_in(*formula.all_variables))
        return bool(model.smooths) and is_simple and is_apart and model.frequencies is None

    def formula(self) -> str:
        groups = (f's({self.names[name]}, bs = "re")' for name in names_in(*self.model.design.formula.group_variables))
        tree = parse(write(replace(self.model.design.formula, random=())))
        assert isinstance(tree, Call)
        return " + ".join([self.code(call("~", self.response(tree.arguments[0]), tree.arguments[1])), *groups])

    def fit(self) -> Iterator[str]:
        model = self.model
        for name in names_in(*model.design.formula.group_variables):
            yield f"d${self.names[name]} <- factor(d${self.names[name]})"
        if not model.random_effects.is_reml or model.spec.smoothness:
            yield from remark(
                "mgcv chooses the smoothness and the groups' variance together, by REML under Laplace's approximation, "
                "so its figures differ a little from the page's."
            )
        family = "mgcv::nb" if model.family.auxiliaries and model.family.discrete else model.family.name
        yield self.call("mgcv::gam", f'family = {family}(link = "{model.link.name}")', 'method = "REML"')

    def estimates(self) -> Iterator[str]:
        yield from (
            "estimate <- head(coef(fit), fit$nsdf)",
            "V <- vcov(fit)[names(estimate), names(estimate), drop = FALSE]",
        )

    def inference(self) -> Iterator[str]:
        yield "df <- Inf" + "  # the page has Satterthwaite's, which mgcv lacks" * self.model.is_linear

    def closing(self) -> Iterator[str]:
        yield from ("print(results, digits = 4)", "print(summary(fit)$s.table)", "invisible(mgcv::gam.vcomp(fit))")


class Clmm(RMixedModel):
    families = ("ordinal",)

    @classmethod
    def takes_mixed(cls, model: Model) -> bool:
        """It has no errors where a variance is zero."""
        return all(
            rank == len(each.columns)
            for rank, each in zip(model.random_effects.effects.ranks, model.random_effects.terms, strict=True)
        )

    def fit(self) -> Iterator[str]:
        yield from self.nodes()
        link = f'"{self.model.link.name}"'
        if self.model.link.name == "cloglog":
            yield from remark("Some versions of clmm swap cloglog and loglog. A fit to three equal shares shows which.")
            yield "thirds <- data.frame(y = ordered(rep(1:3, 10)), g = gl(10, 3))"
            yield 'first <- coef(ordinal::clmm(y ~ 1 + (1 | g), data = thirds, link = "cloglog", Hess = FALSE))[[1]]'
            link = 'if (abs(exp(-exp(first)) - 2 / 3) < 0.01) "cloglog" else "loglog"'
        yield self.call("ordinal::clmm", f"link = {link}", f"nAGQ = {self.node_count}")

    def estimates(self) -> Iterator[str]:
        yield from ("estimate <- coef(fit)", "V <- vcov(fit)[names(estimate), names(estimate), drop = FALSE]")

    def back(self) -> Iterator[str]:
        """A shift in the predictors moves every threshold, as it would an intercept."""
        yield "cuts <- seq_along(fit$alpha)"
        yield "back <- as.matrix(Matrix::bdiag(diag(length(cuts)), .X$back[-1, -1, drop = FALSE]))"
        yield "back[cuts, -cuts] <- rep(-.X$back[1, -1], each = length(cuts))"
        yield "rownames(back) <- c(names(fit$alpha), rownames(.X$back)[-1])"

    def variances(self) -> str:
        return "ordinal::VarCorr(fit)"


class MixedTmb(RMixedModel):
    families = tmb.FAMILIES | {"binomial": "binomial", "poisson": "poisson", "student_t": "glmmTMB::t_family"}
    families |= {"zero_inflated_poisson": "poisson", "zero_inflated_negative_binomial": "glmmTMB::nbinom2"}
    families |= {f"hurdle_{name}": tmb.FAMILIES[f"truncated_{name}"] for name in ("poisson", "negative_binomial")}
    supports = RMixedModel.supports | features.ZERO_PART | features.DISPERSION_FORMULA

    @classmethod
    def takes_mixed(cls, model: Model) -> bool:
        """Its weights multiply the log-likelihood, and its zero part is always a logit."""
        family, weighs = model.family, model.spec.weights is not None and model.frequencies is None
        links = ("logit",) if family.two_part else (*tmb.LINKS, "inverse", "sqrt")
        return (
            model.link.name in links and not (weighs and family.weights_are_precisions) and not model.fit.aliased.any()
        )

    def weights(self) -> list[str]:
        """It has no `subset`, and a weight of zero does it no harm."""
        return super().weights()[:1]

    def fit(self) -> Iterator[str]:
        model, formula = self.model, self.model.design.formula
        yield from [START_REMARK] * needs_start(model)
        if model.random_effects.nodes > 1:
            yield from remark(
                "glmmTMB has only Laplace's approximation, so its figures differ a little from the page's, which are "
                "by adaptive quadrature. Choose Laplace on the page, or quadrature=1 in glmcore, to get the same."
            )
        options = [f'family = {self.families[model.family.name]}(link = "{model.parts[0].link}")']
        if model.family.two_part:
            zero = model.family.zero_part(formula)
            if Trait.HURDLE in model.family.traits:  # its zero part is for a zero, so an offset acts the other way
                zero = replace(zero, offsets=tuple(call("-", call("(", offset)) for offset in zero.offsets))
            options.append(f"ziformula = ~{self.right_side(self.part(zero, 1))}")
        if formula.dispersion is not None:
            options.append(f"dispformula = ~{self.right_side(self.part(formula.dispersion, 1))}")
        yield self.call("glmmTMB::glmmTMB", *options, *self.start("beta", self.small_variances()))

    def small_variances(self) -> str:
        """Log SDs and correlations to start from. Its own start, an SD of 1, can carry the mean out of range."""
        model, values = self.model, list[str]()
        log_sd = np.log(
            max(np.abs(model.joint.likelihood.at(model.random_effects.estimate.parameters).etas[0]).min(), 1e-6) / 20
        )
        for count in (len(each.columns) for each in model.random_effects.terms):
            values += [f"{log_sd:.1f}"] * count + ["0"] * (count * (count - 1) // 2)
        return f"theta = {vector(values)}"

    def estimates(self) -> Iterator[str]:
        if self.model.family.two_part:
            sign = "-" * (Trait.HURDLE in self.model.family.traits)
            yield from remark("The page's zero part is for a count above zero, so its signs are reversed." * bool(sign))
            yield f"parts <- list(count = glmmTMB::fixef(fit)$cond, zero = {sign}glmmTMB::fixef(fit)$zi)"
            yield 'estimate <- setNames(unlist(parts), sub(".", "_", names(unlist(parts)), fixed = TRUE))'
            yield "V <- vcov(fit, full = TRUE)[seq_along(estimate), seq_along(estimate)]"
        else:
            yield from tmb.estimates(self.model)

    def aic(self) -> str:
        return "AIC(fit)"

    def theta(self) -> str:
        return "sigma(fit)"

    def variances(self) -> str:
        return "glmmTMB::VarCorr(fit)"
