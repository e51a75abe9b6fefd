"""The penalised smooths of a fitted model, as in `mgcv::gam`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from glmcore.design.coding import CodedSmooth
from glmcore.errors import InputError, listing
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.smooths import SmoothBasis
from glmcore.formula.syntax import Node, names_in
from glmcore.inference.base import JointTest
from glmcore.models.fit import Fit
from glmcore.models.standard_errors import StandardErrors
from glmcore.support.arrays import Floats


@dataclass(frozen=True)
class Smooth:
    fit: Fit = field(repr=False)
    errors: StandardErrors = field(repr=False)
    part: int  # among the model's
    coded: CodedSmooth = field(repr=False)
    edf: float
    reference_df: float  # of its test
    smoothness: float  # log10 of the smoothing parameter in use, whether chosen or held
    smoothness_range: tuple[float, float]  # from nearly unpenalised to nearly straight

    @property
    def node(self) -> Node:
        return self.coded.node

    @property
    def level(self) -> str:
        """The level of its `by` variable, where that is a factor."""
        return self.coded.level

    @property
    def label(self) -> str:
        return self.fit.parts[self.part].prefix + self.coded.label

    @property
    def title(self) -> str:
        """Its name for a reader: 'age', or 'age (men, zero part)' where the model has several curves of it."""
        part, by = self.fit.parts[self.part], self.fit.design.formula.all_smooths[self.node].by
        where = (part.name if self.fit.categories else part.title.lower()) * bool(part.prefix)
        labels = self.fit.labels
        whose = (labels.level_of(by, self.level) or f"times {labels.of(by)}") if by else ""
        extras, columns = ", ".join(filter(None, [whose, where])), listing(labels.titles(self.coordinates))
        return f"{columns} ({extras})" if extras else columns

    @property
    def heading(self) -> str:
        """Its name in a table or over a chart, which is R's unless its columns have labels."""
        return self.label if self.fit.labels.titles(self.coordinates) == self.coordinates else self.title

    @property
    def coordinates(self) -> list[str]:
        """The column of a curve, or the two of a surface."""
        return [names_in(node)[0] for node in self.fit.design.formula.all_smooths[self.node].coordinates]

    @property
    def columns(self) -> slice:
        """Its place among the model's coefficients."""
        start = self.fit.parts[self.part].columns.start
        return slice(start + self.coded.columns.start, start + self.coded.columns.stop)

    @property
    def width(self) -> int:
        return len(self.coded.penalties)

    @property
    def column(self) -> str:
        return names_in(self.node)[0]

    @property
    def k(self) -> int:
        """The basis dimension, as in `mgcv::s`."""
        return int(np.count_nonzero(self.coded.penalties)) + 1 + len(self.coordinates)

    @property
    def note(self) -> str:
        """A warning that the basis may be too small, or else nothing."""
        is_tight = self.k > 4 and self.edf > 0.9 * self.width and self.label not in dict(self.fit.spec.smoothness)
        return f"{self.label} uses nearly all of its {self.width} degrees of freedom. Try a larger k." * is_tight

    def curve(self, values: Floats | None = None, level: float = 0.95) -> pd.DataFrame:
        """The smooth on the link scale, centred on zero: `x`, `estimate`, `conf_low`, `conf_high`.

        `values` are the column's, by default 100 across its range. Any other column in the term is at its median.
        """
        seen = np.asarray(self.fit.frame.column(self.column))
        x = np.linspace(seen.min(), seen.max(), 100) if values is None else np.asarray(values)
        return pd.DataFrame({"x": x}).join(self._at({self.column: x}, level))

    def surface(self, size: int = 40, level: float = 0.95) -> pd.DataFrame:
        """A surface on the link scale, centred on zero, on a grid of `x` and `y` across its places."""
        if len(self.coordinates) < 2:
            raise InputError(f"{self.label} is a curve, and not a surface such as s(x, y).")
        seen = [np.asarray(self.fit.frame.column(name)) for name in self.coordinates]
        x, y = (each.ravel() for each in np.meshgrid(*(np.linspace(each.min(), each.max(), size) for each in seen)))
        return pd.DataFrame({"x": x, "y": y}).join(self._at(dict(zip(self.coordinates, (x, y), strict=True)), level))

    def _at(self, given: dict[str, Floats], level: float) -> pd.DataFrame:
        fit = self.fit
        smooth, learned = fit.design.formula.all_smooths[self.node], fit.design.learned
        names = (name for name in names_in(*smooth.coordinates) if name in fit.frame.data)
        rows = pd.DataFrame({name: np.median(np.asarray(fit.frame.column(name))) for name in names} | given)
        whole, places = learned[self.node], map(Evaluator(rows, learned).variable, smooth.coordinates)
        assert isinstance(whole, SmoothBasis)
        basis = replace(whole, levels=("",))(*places, None if whole.is_centred else 1)
        estimate = self._coefficients @ basis.values
        half = self.errors.inference.of(basis.values.T @ fit.reported[self.columns]).half_widths(level)
        return pd.DataFrame({"estimate": estimate, "conf_low": estimate - half, "conf_high": estimate + half})

    @property
    def _coefficients(self) -> Floats:
        return np.where(self.fit.aliased, 0, np.where(self.fit.finite, self.fit.estimates, np.nan))[self.columns]

    @np.errstate(all="ignore")
    def test(self) -> tuple[float, float]:
        """Wood's (2013) Wald statistic for a flat smooth, as chi-squared or as F, and its approximate p-value."""
        fit, df = self.fit, self.reference_df
        if not (np.isfinite(self._coefficients).all() and fit.dispersion > 0 and df > 0):
            return np.nan, np.nan
        matrix, weights = fit.weighted_design(self.part)
        own = np.zeros(matrix.width, dtype=bool)
        own[self.coded.columns] = True
        sizes, axes = np.linalg.eigh(matrix.keep(own).gram(weights))
        to_rows = (axes * np.sqrt(np.maximum(sizes, 0))).T
        axes, spreads, _ = np.linalg.svd(to_rows @ self.errors.covariance_root[self.columns], full_matrices=False)
        z = np.append(axes.T @ to_rows @ self._coefficients / np.where(spreads > 0, spreads, np.inf), 0)
        df = min(max(df, 1), len(spreads))
        whole, share = int(df), df % 1
        # The last direction counts in part. Its sign is arbitrary, so both signs are averaged.
        mixed = np.sqrt(2 * share * (1 - share)) * z[whole - 1] * z[whole]
        both = z[:whole] @ z[:whole] + share * z[whole] ** 2 + np.array([mixed, -mixed])
        leading = (axes.T @ to_rows @ fit.reported[self.columns])[: int(np.ceil(df))]
        scale, denominator = self.errors.inference.joint_df(leading)
        tests = [JointTest.of("Wald", scale * statistic, df, denominator) for statistic in both]
        return float(np.mean([t.statistic for t in tests])), float(np.mean([t.p_value for t in tests]))


def build_smooths(fit: Fit, errors: StandardErrors) -> Iterator[Smooth]:
    if not fit.smoothing:
        return
    logs = iter(np.vstack([fit.smoothing.rho, fit.smoothing.ranges]).T / np.log(10))
    for index, part in enumerate(fit.parts):
        for coded in part.design.smooths:
            rho, low, high = next(logs).tolist()
            edf, reference_df = (
                float(values[part.columns][coded.columns].sum()) if fit.converged else np.nan
                for values in (fit.coefficient_df, fit.reference_df)
            )
            yield Smooth(fit, errors, index, coded, edf, reference_df, rho, (min(low, rho), max(high, rho)))
