"""Table 1 of a model's study, and the count of the rows that each step kept."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import listing
from glmcore.explain.numbers import MISSING, fixed, number, short
from glmcore.explain.tables import INDENT, TableStyle, WordedTable
from glmcore.formula.correlation import correlation_of
from glmcore.formula.editing import factor_columns
from glmcore.formula.syntax import names_in
from glmcore.formula.values import as_factor, from_column, to_categorical
from glmcore.models.model import Model
from glmcore.preparation.columns import Columns
from glmcore.saving.choices import PaperChoices
from glmcore.study import Study
from glmcore.support.lazy import cached_property
from glmcore.tables.descriptive import MOST_LEVELS, describe, rows_kept

FEW_GROUPS, MOST_COLUMNS = 6, 60
# Past these a journal wants the median: SDs between it and the mean, and the SD over the IQR, which is normally 0.74.
SKEWED, LONG_TAILED = 0.2, 1.2


@dataclass(frozen=True, eq=False)
class TableOne:
    """It describes the rows that the model was offered, so those with gaps are counted, and not left out."""

    model: Model
    columns: Columns
    study: Study
    choices: PaperChoices

    @cached_property
    def _rows(self) -> pd.DataFrame:
        kept = self.model.spec.kept_rows(self.model.table)
        return self.model.table if kept is None else self.model.table.take(kept)

    def can_group(self, name: str) -> bool:
        return name in self._rows and 2 <= len(self.columns[name].levels) <= FEW_GROUPS

    def can_show(self, name: str) -> bool:
        return name in self._rows and name != self.by and len(self.columns[name].levels) <= MOST_LEVELS

    @cached_property
    def by(self) -> str | None:
        """The chosen column, or else the effect in question, a subject's arm, or a response that is a category."""
        if (chosen := self.choices.table_by) is not None and (not chosen or self.can_group(chosen)):
            return chosen or None
        formula, subject = self.model.design.formula, self._grouping
        predictors = filter(self.can_group, names_in(*formula.all_variables))
        arms = [name for name in predictors if subject and self._is_constant(name, subject)]
        response = names_in(formula.response) if self.model.is_binary or self.model.categories else []
        return next(filter(self.can_group, [*self.study.effects, *arms, *response]), None)

    @cached_property
    def _grouping(self) -> str | None:
        """The column of the smallest groups of rows that the model knows."""
        formula, series = self.model.design.formula, correlation_of(self.model.spec.correlation)
        names = [names_in(*term.group) for term in formula.random] + [names_in(*series.group) if series else []]
        names.append([self.model.spec.cluster or ""])
        single = [each[0] for each in names if len(each) == 1 and each[0] in self._rows]
        return max(single, key=lambda name: self._rows[name].nunique(), default=None)

    @cached_property
    def subject(self) -> str | None:
        """The column of subjects, if each has several rows in one of the table's groups, and so counts once."""
        return name if (name := self._grouping) and self.by and self._is_constant(self.by, name) else None

    def _is_constant(self, name: str, subject: str) -> bool:
        return name != subject and self._rows.groupby(subject, observed=True)[name].nunique().max() <= 1

    @cached_property
    def names(self) -> list[str]:
        if self.choices.table_columns is not None:
            return list(filter(self.can_show, self.choices.table_columns))
        formula = self.model.design.formula
        names = list(filter(self.can_show, names_in(*formula.all_variables, formula.response)))[:MOST_COLUMNS]
        own = names_in(formula.response)  # whose first value is the baseline
        return [name for name in names if not self.subject or name in own or self._is_constant(name, self.subject)]

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of `describe`, and the subjects whose first rows it is given."""
        weights = self.model.spec.weights if self.model.frequencies is not None and not self.subject else None
        return {"columns": self.names, "by": self.by, "weights": weights, "subject": self.subject}

    def worded(self) -> WordedTable:
        model, by, style = self.model, self.by, TableStyle.named(self.choices.style)
        weights = self.arguments["weights"]
        rows = self._rows[[name for name in dict.fromkeys([*self.names, by, weights, self.subject]) if name]]
        if self.subject:
            rows = rows.groupby(self.subject, observed=True, as_index=False).first()
        for name in factor_columns(model.design.formula).intersection(self.names):
            if self.columns[name].levels:
                rows[name] = to_categorical(as_factor(from_column(rows[name])))
        figures = describe(rows, self.names, by, weights)
        count = 1 + (len(as_factor(from_column(rows[by])).seen_levels()) if by else 0)
        first = figures.iloc[:count]
        groups = ["All", *(model.labels.setting(by, each) for each in first["group"][1:] if by)]
        sizes = (first["n"] + first["missing"]).tolist()
        header = [f"{g} (n\u00a0=\u00a0{short(n, 12)})" for g, n in zip(groups, sizes, strict=False)]
        body = [row for _, own in figures.groupby("column", sort=False) for row in self._rows_of(own, count, style)]
        notes = ["Percentages are of those with a value."] * bool(figures["count"].notna().any())
        notes += self._notes(count - 1, sizes)
        title = "Characteristics" + (f" by {model.labels.title(by)}" if by else "")
        return WordedTable(title, ["", *header, *["SMD"] * bool(by)], body, figures, " ".join(notes))

    def _rows_of(self, figures: pd.DataFrame, count: int, style: TableStyle) -> Iterator[list[str]]:
        name, labels, first = figures["column"].iloc[0], self.model.labels, figures.iloc[:count]
        smd = [MISSING if math.isnan(gap := first["smd"].iloc[0]) else fixed(gap, 2)] if self.by else []
        if first["count"].isna().all():
            what, cells = self._summaries(name, list(first.itertuples()), style)
            yield [f"{labels.with_unit(name)}, {what}", *cells, *smd]
        else:
            yield [f"{labels.title(name)}, n (%)", *[""] * count, *smd]
            for level, own in figures.groupby("level", sort=False):
                pairs = zip(own["count"], own["share"], strict=True)
                cells = [MISSING if math.isnan(p) else f"{short(n, 12)} ({fixed(100 * p)})" for n, p in pairs]
                yield [INDENT + labels.level(name, level), *cells, *[""] * len(smd)]
        if first["missing"].iloc[0]:
            yield [f"{INDENT}Missing", *(short(n, 12) for n in first["missing"]), *[""] * len(smd)]

    def _summaries(self, name: str, groups: list[Any], style: TableStyle) -> tuple[str, list[str]]:
        overall, calendar = groups[0], self.columns[name].calendar
        decimals = max(2 - math.floor(math.log10(overall.sd)), 0) if overall.sd > 0 else 2
        decimals = min(decimals, 2) if overall.sd > 0.1 else decimals

        def write(value: float) -> str:
            if math.isnan(value):
                return MISSING
            return calendar.text(value) if calendar else fixed(value, decimals) if decimals < 7 else number(value)

        if calendar:
            return "median (IQR)", [f"{write(g.median)} ({write(g.q1)} to {write(g.q3)})" for g in groups]
        has_far_values = overall.sd > LONG_TAILED * (overall.q3 - overall.q1)
        if style.is_apa or not (has_far_values or abs(overall.mean - overall.median) > SKEWED * overall.sd):
            return "M (SD)" if style.is_apa else "mean (SD)", [f"{write(g.mean)} ({write(g.sd)})" for g in groups]
        dash = " to " if min(np.nan_to_num([g.q1 for g in groups])) < 0 else "–"
        return "median (IQR)", [f"{write(g.median)} ({write(g.q1)}{dash}{write(g.q3)})" for g in groups]

    def _notes(self, groups: int, sizes: list[float]) -> list[str]:
        labels, lines = self.model.labels, []
        if self.subject:
            lines.append(f"Each {labels.title(self.subject)} counts once.")
            if varying := [name for name in self.names if not self._is_constant(name, self.subject)]:
                lines.append(f"Values of {listing(labels.titles(varying))} are from each one's first row that has one.")
        if self.by and sizes:
            lines.append(f"SMD is the standardised mean difference{', averaged over pairs of groups' * (groups > 2)}.")
            if (lacking := sizes[0] - sum(sizes[1:])) > 0:
                lines.append(f"The {short(lacking, 12)} that lack {labels.title(self.by)} count only under All.")
        lines += ["The figures are not weighted."] * (self.model.spec.weighting == "sampling")
        lines += ["Each row of the table counts once, whatever its trials."] * bool(
            self.model.response.trials is not None and self.model.response.trials.max() > 1
        )
        return lines + ["No filled value is counted."] * bool(self.model.imputation)


def rows_kept_table(model: Model) -> WordedTable:
    figures = rows_kept(model)
    rows = [[step, "" if math.isnan(n) else f"{n:,.0f}", f"{left:,}"] for step, n, left in figures.itertuples(False)]
    rows, note = rows * (len(rows) > 1), f"The model used the last {model.n:,}."
    return WordedTable("Rows kept at each step", ["Step", "Left out", "Rows"], rows, figures, note)
