"""The way to a model in words: what each change did to the conclusions, and what so many changes do to p-values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glmcore.diagnosis.trail import KEY, TrailStep, fate, joined
from glmcore.errors import counted, listing
from glmcore.explain.averages import change_labels
from glmcore.explain.numbers import MISSING, interval, number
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
    stops: Sequence[TrailStep]
    table: pd.DataFrame  # as `joined` gives it, with each effect's `label`
    omitted: Sequence[str] = ()  # predictors of the last model that are not followed

    @classmethod
    def of(
        cls, stops: Sequence[TrailStep], effects: Sequence[pd.DataFrame], columns: Columns, omitted: Sequence[str]
    ) -> "Trail":
        table = joined(effects)
        pairs = zip(change_labels(table, columns), table["category"], strict=True)
        return cls(
            stops, table.assign(label=[f"{label} → {kind}" if kind else label for label, kind in pairs]), omitted
        )

    @cached_property
    def by_effect(self) -> dict[str, pd.DataFrame]:
        """One row for each model, which is empty where the model lacks the effect."""
        models = range(1, len(self.stops) + 1)
        groups = self.table.drop_duplicates([*KEY, "model"]).groupby(KEY, sort=False)
        return {rows["label"].iloc[-1]: rows.set_index("model").reindex(models) for _, rows in groups}

    @cached_property
    def fates(self) -> dict[str, str]:
        return {label: fate(rows) for label, rows in self.by_effect.items()}

    @property
    def responses(self) -> dict[int, str]:
        """What each model's effects are measured in."""
        return dict(zip(self.table["model"], self.table["response"], strict=True))

    def header(self) -> list[str]:
        is_rescaled = len(set(self.responses.values())) > 1
        units = {i: f", in {name}" * is_rescaled for i, name in self.responses.items()}
        return ["Average effect", "Finding", *(f"Model {i}{units.get(i, '')}" for i in range(1, len(self.stops) + 1))]

    def rows(self) -> list[list[str]]:
        return [
            [label, self.fates[label], *map(_cell, rows["estimate"], rows["conf_low"], rows["conf_high"])]
            for label, rows in self.by_effect.items()
        ]

    def conclusions(self) -> str:
        """What became of the effects, as a clause."""
        told = [
            f"{listing(map(self._name, labels), 3)} {verbs[len(labels) > 1]} {ending}"
            for kind, (verbs, ending) in CHANGES.items()
            if (labels := [label for label, own in self.fates.items() if own == kind])
        ]
        if told or not any(self.fates.values()):
            return "; ".join(told)
        return "the same effects are clear" if "holds" in self.fates.values() else "no effect is clear, as before"

    def _name(self, label: str) -> str:
        row = self.table[self.table["label"] == label].iloc[0]
        detail = ", ".join(filter(None, (row["level"], row["category"] and f"on {row['category']}")))
        return f"{row['column']} ({detail})" if detail else str(row["column"])

    def widening(self) -> str:
        """The last model's intervals over the first's: '1.1 to 3.2 times as wide'. Empty if they hardly differ."""
        widths = ((rows["conf_high"] - rows["conf_low"]).to_numpy() for rows in self.by_effect.values())
        known = [each[-1] / each[0] for each in widths if 0 < each[0] < np.inf and 0 < each[-1] < np.inf]
        if not known or len(set(self.responses.values())) > 1 or np.abs(np.log(known)).max() < 0.05:
            return ""
        return f"{' to '.join(dict.fromkeys(number(ratio, 2) for ratio in (min(known), max(known))))} times as wide"

    def notes(self) -> list[str]:
        """What the table of effects leaves unsaid."""
        told = ["A number's effect is for the rise beside it, which is from its lower quartile to its upper."]
        told *= bool(self.table["from"].notna().any())
        spans = self.table.dropna(subset="from").groupby("column")[["from", "to"]].nunique()
        told += ["Each model has its own rows' quartiles, and the last one's are named."] * bool(
            (spans > 1).any(axis=None)
        )
        return told + [f"There is no room here for {listing(self.omitted, 8)}."] * bool(self.omitted)

    def caution(self) -> str:
        count = sum(stop.suggested for stop in self.stops)
        opening = f"The data that the model was fitted to also suggested {counted(count, 'change')} to it."
        if len({replace(stop.spec, covariance=None, cluster=None) for stop in self.stops}) == 1:
            return f"{opening} Only the standard errors were changed, so the estimates were not chosen by the data."
        return (
            f"{opening} The p-values and intervals take the last model to have been chosen beforehand, so they are "
            "somewhat too hopeful, and most of all for a term that the data suggested. A finding that holds under "
            "every model is the safest; one that appears only at the end needs new data to confirm it."
        )


def _cell(estimate: float, low: float, high: float) -> str:
    if not np.isfinite(estimate):
        return MISSING
    return (
        f"{number(estimate, 2)} ({interval(low, high, lambda end: number(end, 2))})"
        if low <= high
        else number(estimate, 2)
    )
