"""What hurdle and zero-inflated models share. Their linear predictors are log μ, the zero part's, and any log θ."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy

from glmcore.design.coding import Design, Part
from glmcore.design.frame import Frame
from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Predictor
from glmcore.errors import InputError
from glmcore.families.base import Response
from glmcore.families.counts import count_likelihood
from glmcore.families.distributions import Named, ZeroModified
from glmcore.families.joint import JointFamily, RowLikelihood
from glmcore.families.links import Link
from glmcore.families.negative_binomial import INFINITE_THETA
from glmcore.families.poisson import objections_to_counts
from glmcore.formula.syntax import Node, plain
from glmcore.formula.terms import Formula
from glmcore.support.arrays import Floats, Mask

if TYPE_CHECKING:
    from glmcore.fitting.joint import JointPoint
    from glmcore.models.joint import JointModel

COUNT, ZERO, THETA = 0, 1, 2


class TwoPartFamily(JointFamily):
    """A subclass with an extra parameter is the negative binomial one."""

    links = ("logit", "probit", "cloglog", "cauchit")
    two_part = True
    shares_offsets = True
    mean_link = "log"
    count_subject: ClassVar[str]
    zero_event: ClassVar[str]

    @abstractmethod
    def shares(self, point: "JointPoint") -> tuple[Floats, Floats, list[Any]]:
        """The probability of a zero; the factor on every other count's; and the derivatives of that factor's log."""

    def objections(self, y: Floats) -> list[tuple[Mask, str]]:
        return objections_to_counts(y, self.title)

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        y = np.rint(super().read_response(frame, node, weights).y)
        if (used := y[weights > 0]).size and used.all():
            raise InputError(
                f"{plain(node)} has no zeros, so a {self.title} model has no zero part to estimate. "
                "Use the Poisson or negative binomial family."
            )
        if used.size and not used.any():
            raise InputError(f"{plain(node)} is 0 in every row used, so there is nothing to explain.")
        return Response(y, weights)

    def formulas(self, formula: Formula) -> list[Formula]:
        return [formula, self.zero_part(formula)]

    def sides(self, response: Response) -> list[int]:
        return [COUNT, ZERO]

    def extra_predictors(self, response: Response, start: int) -> list[Predictor]:
        return [Predictor(Matrix.of(np.ones((1, len(response.y)))), slice(start, start + 1))] * self.extra_parameters

    def parts(self, designs: list[Design], response: Response, link: Link) -> tuple[Part, ...]:
        count, zero = designs
        columns, subject = slice(count.width, count.width + zero.width), f"the {link.acts_on} of {self.zero_event}"
        return (
            Part("count", "Count part", count, slice(0, count.width), "log", self.count_subject, prefix="count_"),
            Part("zero", "Zero part", zero, columns, link.name, subject, prefix="zero_"),
        )

    def counts(self, y: Floats | None, etas: list[Floats]) -> RowLikelihood:
        return count_likelihood(y, etas[COUNT], *etas[THETA:])

    def means(self, point: "JointPoint") -> Iterator[tuple[Floats, list[Predictor], list[Floats]]]:
        _, scale, slopes = self.shares(point)
        mean = scale * np.exp(point.etas[COUNT])
        slopes[COUNT] = slopes[COUNT] + 1
        yield mean, point.likelihood.predictors, [mean * slope for slope in slopes]

    def distribution(self, point: "JointPoint") -> ZeroModified:
        """Parameters that ran off to a limit are brought back to where SciPy's functions keep their digits."""
        eta, other, *shape = point.etas
        if shape and not np.any(shape[0] > 18):
            lift = np.maximum(-18 - shape[0], 0)
            shape = [shape[0] + lift]
            eta = np.maximum(eta + lift, shape[0] - 23 - np.clip(shape[0] - 5, 0, 7))
            base = Named("nbinom", np.exp(shape[0]), scipy.special.expit(shape[0] - eta))
        else:
            eta, shape = np.maximum(eta, -20), []
            base = Named("poisson", np.exp(eta))
        zero, scale, _ = self.shares(point.with_predictors([eta, other, *shape]))
        return ZeroModified(base, zero, scale)

    def residuals(self, point: "JointPoint") -> tuple[Floats, Floats, Floats]:
        mean, _, _ = next(self.means(point))
        eta, _, *shape = point.etas
        second_moment = mean * (1 + np.exp(eta) + (np.exp(eta - shape[0]) if shape else 0))
        return mean, point.likelihood.response.y - mean, second_moment - mean**2

    def shape(self, model: "JointModel") -> dict[str, float]:
        if not self.extra_parameters:
            return {}
        log_theta = model.point.coefficients[-1]
        if model.estimate.is_flat(np.eye(len(model.point.coefficients))[-1:])[0]:
            return {"theta": np.inf if log_theta > 10 else 0.0 if log_theta < -10 else np.nan}
        theta = float(np.exp(log_theta))
        return {"theta": theta, "theta_std_error": theta * float(np.linalg.norm(model.inference.root[-1]))}

    def notes(self, model: "JointModel") -> Iterator[str]:
        if (theta := model.shape.get("theta", 1)) == np.inf:
            yield INFINITE_THETA
        elif theta == 0:
            yield (
                "θ ran to zero: the counts above zero have a longer tail than any negative binomial's. The count "
                "part's intercept is then not finite, but its ratios and the predictions hold."
            )
        elif np.isnan(theta):
            yield "The counts are too few or too alike to estimate θ. Use the Poisson version of this model."
