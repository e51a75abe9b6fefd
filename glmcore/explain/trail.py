"""The series of models that led to the present one, in words: what each change did to conclusions and p-values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from glmcore.diagnosis.trail import KEY, TrailStep, fate, joined
from glmcore.errors import counted, listing
from glmcore.explain.averages import contrast_label, quartile_effect_labels
from glmcore.explain.numbers import MISSING, interval, number
from glmcore.labels import NO_LABELS, Labels
from glmcore.preparation.columns import Columns
from glmcore.support.lazy import cached_property

IS, HAS = ("is", "are"), ("has", "have")
CHANGES = {
    "reversed": (HAS, "changed sign"),
    "no longer clear": (IS, "no longer clear"),
    "now clear": (IS, "now clear"),
    "not one way": (("still matters,", "still matter,"), "though not clearly in one direction"),
    "has no interval": (HAS, "no interval now"),
    "gone": (HAS, "left the model"),
    "wavers": (IS, "not clear under every model"),
}


@dataclass(frozen=True, eq=False)
class Trail:
    """The models that a user went through by applying remedies, with the average effects under each."""

    stops: Sequence[TrailStep]
    table: pd.DataFrame  # as `joined` gives it, with each effect's `label`
    omitted: Sequence[str] = ()  # predictors of the last model that are not followed
    labels: Labels = NO_LABELS
    names: Mapping[str, str] = field(default_factory=dict)  # of each effect inside a sentence, by its label

    @classmethod
    def of(
        cls, stops: Sequence[TrailStep], effects: Sequence[pd.DataFrame], columns: Columns, omitted: Sequence[str]
    ) -> "Trail":
        if stops[-1].spec.penalty:  # whose effects have no intervals to follow
            effects, omitted = [each.iloc[:0] for each in effects], []
        table = joined(effects)
        categories = list(map(columns.labels.level, table["response"], table["category"]))
        names = [_effect_name(*each, columns) for each in zip(table["column"], table["level"], categories, strict=True)]
        pairs = zip(quartile_effect_labels(table, columns), categories, strict=True)
        labels = [f"{label} → {category}" if category else label for label, category in pairs]
        return cls(
            stops,
            table.assign(label=labels),
            columns.labels.titles(omitted),
            columns.labels,
            dict(zip(labels, names, strict=True)),
        )

    @cached_property
    def by_effect(self) -> dict[str, pd.DataFrame]:
        """For each effect's label, a table with a row for each model, which is empty where the model lacks it."""
        models = range(1, len(self.stops) + 1)
        groups = self.table.drop_duplicates([*KEY, "model"]).groupby(KEY, sort=False)
        return {rows["label"].iloc[-1]: rows.set_index("model").reindex(models) for _, rows in groups}

    @cached_property
    def fates(self) -> dict[str, str]:
        """What became of each effect from the first model to the last, such as 'holds' or 'reversed'."""
        return {label: fate(rows) for label, rows in self.by_effect.items()}

    @property
    def responses(self) -> dict[int, str]:
        """The response in which each model's effects are measured, by the model's number."""
        return dict(zip(self.table["model"], self.table["response"], strict=True))

    def header(self) -> list[str]:
        is_rescaled = len(set(self.responses.values())) > 1
        units = {i: f", in {self.labels.of_term(name)}" * is_rescaled for i, name in self.responses.items()}
        return ["Average effect", "Finding", *(f"Model {i}{units.get(i, '')}" for i in range(1, len(self.stops) + 1))]

    def rows(self) -> list[list[str]]:
        found = []
        for label, rows in self.by_effect.items():
            cells = map(_estimate_with_interval, rows["estimate"], rows["conf_low"], rows["conf_high"])
            found.append([label, self.fates[label], *cells])
        return found

    def conclusions(self) -> str:
        """What became of the effects, as a clause."""
        phrases = [
            f"{listing(map(self.names.get, labels), 3)} {verbs[len(labels) > 1]} {ending}"
            for kind, (verbs, ending) in CHANGES.items()
            if (labels := [label for label, own in self.fates.items() if own == kind])
        ]
        if phrases or not any(self.fates.values()):
            return "; ".join(phrases)
        return "the same effects are clear" if "holds" in self.fates.values() else "no effect is clear, as before"

    def widening(self) -> str:
        """How the last model's intervals compare with the first's: '1.1 to 3.2 times as wide'. Empty if alike."""
        widths = ((rows["conf_high"] - rows["conf_low"]).to_numpy() for rows in self.by_effect.values())
        known = [each[-1] / each[0] for each in widths if 0 < each[0] < np.inf and 0 < each[-1] < np.inf]
        if not known or len(set(self.responses.values())) > 1 or np.abs(np.log(known)).max() < 0.05:
            return ""
        return f"{' to '.join(dict.fromkeys(number(ratio, 2) for ratio in (min(known), max(known))))} times as wide"

    def notes(self) -> list[str]:
        """Footnotes for the table of effects, on its quartiles and on the predictors that it omits."""
        units = set(self.responses.values())
        notes = [
            f"Effects are changes in {self.labels.of_term(unit)}."
            for unit in units
            if len(units) == 1 and unit.startswith("the log ")
        ]
        if self.table["from"].notna().any():
            notes.append("A number's effect is for the rise beside it, which is from its lower quartile to its upper.")
        if (self.table.dropna(subset="from").groupby("column")[["from", "to"]].nunique() > 1).any(axis=None):
            notes.append("Each model has its own rows' quartiles, and the last one's are named.")
        return notes + [f"There is no room here for {listing(self.omitted, 8)}."] * bool(self.omitted)

    def caution(self) -> str:
        """A warning of what choosing the model from the data does to its p-values."""
        if not (count := sum(stop.suggested for stop in self.stops)):
            gaps = " and of its gaps" * any(stop.spec.missing for stop in self.stops)
            return (
                f"These changes follow from what is known of the study{gaps}, and no test of the residuals chose them."
            )
        opening = f"The data that the model was fitted to also suggested {counted(count, 'change')} to it."
        if self.stops[-1].spec.penalty:
            return f"{opening} Validation does not repeat that search, so only new data can confirm what it gained."
        if len({replace(stop.spec, covariance=None, cluster=None) for stop in self.stops}) == 1:
            return f"{opening} Only the standard errors were changed, so the estimates were not chosen by the data."
        return (
            f"{opening} The p-values and intervals take the last model to have been chosen beforehand, so they are "
            "somewhat too hopeful, and most of all for a term that the data suggested. A finding that holds under "
            "every model is the safest; one that appears only at the end needs new data to confirm it."
        )


def _effect_name(name: str, level: str, category: str, columns: Columns) -> str:
    detail = ", ".join(filter(None, (contrast_label(name, level, columns), category and f"on {category}")))
    return columns.labels.title(name) + f" ({detail})" * bool(detail)


def _estimate_with_interval(estimate: float, low: float, high: float) -> str:
    if not np.isfinite(estimate):
        return MISSING
    limits = f" ({interval(low, high, lambda end: number(end, 2))})" if low <= high else ""
    return number(estimate, 2) + limits
