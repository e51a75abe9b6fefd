"""From a chain's draw for a column to the values in the table's gaps, as they were drawn or shifted."""

from dataclasses import dataclass

import numpy as np

from glmcore.errors import InputError, listing
from glmcore.formula.values import Factor, as_factor, take_rows
from glmcore.imputation.columns import IncompleteColumn
from glmcore.imputation.margins import Margin, PossibleValues, PowerScale
from glmcore.imputation.normal_draws import truncated_normal
from glmcore.models.imputed.gaps import ColumnGaps
from glmcore.support.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class FilledColumn:
    gaps: ColumnGaps
    column: IncompleteColumn
    places: Integers  # of the gaps' rows among those that the chains held
    margin: Margin | None  # None where the values have no order

    @property
    def name(self) -> str:
        return self.gaps.name

    @property
    def is_by_group(self) -> bool:
        return self.column.groups is not None

    @property
    def observed(self) -> Floats | Factor:
        return take_rows(self.gaps.values, self.gaps.donors)

    @property
    def levels(self) -> tuple[str, ...]:
        """The names of its values, where it is filled from a few, in any order that they have."""
        if self.column.choices is None:
            return ()
        factor = as_factor(self.column.variable(np.arange(len(self.column.choices))))
        return tuple(factor.levels[code] for code in factor.codes)

    def values(self, drawn: Floats) -> Floats | Factor:
        """The values for the rows of `gaps`."""
        return self.column.variable(self.column.in_rows(drawn, self.places))

    def shifted(self, drawn: Floats, shift: float, towards: str | None, random: np.random.Generator) -> Floats:
        """The draw, moved by `shift` SDs of a normal variable behind it, or without an order `towards` a level."""
        if self.margin is not None:
            return self.margin.possible.tidy(_shifted(self.margin, drawn, shift, random))
        if (towards := self.levels[-1] if towards is None else towards) not in self.levels:
            raise InputError(f"{self.name} has no level {towards}. It has {listing(self.levels, 8)}.")
        code, observed = self.levels.index(towards), self.column.observed
        margin = Margin(1.0 * (observed == code), PossibleValues.of_choices(2), PowerScale(), has_few_values=True)
        others = np.where(drawn == code, random.choice(observed[observed != code], len(drawn)), drawn)
        return np.where(_shifted(margin, 1.0 * (drawn == code), shift, random) == 1, code, others)


def _shifted(margin: Margin, numbers: Floats, shift: float, random: np.random.Generator) -> Floats:
    latent = truncated_normal(np.zeros(1), np.ones(1), *margin.intervals(numbers), random)
    return margin.values(latent + shift)
