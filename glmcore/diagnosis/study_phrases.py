"""A study's facts in words."""

from collections.abc import Collection
from typing import Protocol

import pandas as pd

from glmcore.diagnosis.finding import rounded
from glmcore.errors import listing
from glmcore.formula.values import LOGICAL, level_name
from glmcore.labels import Labels
from glmcore.models.model import Model
from glmcore.study import (
    CATEGORIES,
    CEILING,
    CODE,
    CONFOUNDERS,
    COORDINATES,
    EVENT,
    EXPOSURE,
    FLOOR,
    GROUPS,
    MATCHED,
    TIME,
    Fact,
    Study,
    columns_of,
)

# For each role: the fact, and its denial. {0} is the column, {1} the value, and {y} the response.
_STATEMENTS = {
    GROUPS: ("rows with the same {0} belong together", "{0} marks no groups"),
    MATCHED: ("cases were matched to controls within each {0}", "{0} marks no matched sets"),
    TIME: ("the rows follow each other over {0}", "the rows are no series over {0}"),
    COORDINATES: ("{0} and {1} give each row's position", "{0} and {1} are no positions"),
    EVENT: ("{y} ran to its end only where {0} is {1}", "{0} marks no times that were cut short"),
    EXPOSURE: ("{y} grows in proportion to {0}", "{0} is no measure of effort"),
    FLOOR: ("{y} cannot be below {1}", "{1} is no floor of {y}"),
    CEILING: ("{y} cannot be above {1}", "{1} is no ceiling of {y}"),
    CONFOUNDERS: ("{0} is a cause to adjust for", "{0} is no cause to adjust for"),
    CATEGORIES: ("the numbers in {0} only name categories", "{0} is an amount"),
    CODE: ("{0} holds codes for missing values", "the far values of {0} are real"),
}


class LabelledTable(Protocol):
    """A model, or anything else that has a table and its labels."""

    @property
    def table(self) -> pd.DataFrame: ...

    @property
    def labels(self) -> Labels: ...


def group_title(labels: Labels, columns: Collection[str]) -> str:
    """A phrase such as "village", or "room within school"."""
    return " within ".join(labels.titles(columns)[::-1])


def value_text(labels: Labels, fact: Fact) -> str:
    if fact.role == COORDINATES:
        return labels.title(str(fact.value))
    if fact.role == EVENT:
        return labels.level(fact.column, LOGICAL[fact.value] if isinstance(fact.value, bool) else fact.value)
    return rounded(fact.value, 6) if isinstance(fact.value, float) else level_name(fact.value or "")


def statement(data: LabelledTable, study: Study, fact: Fact, is_true: bool = True) -> str:
    """A clause that states the fact, or denies it."""
    labels, columns = data.labels, columns_of(fact, data.table.columns)
    column = group_title(labels, columns) if fact.role == GROUPS else labels.title(fact.column)
    response = labels.title(study.response) if study.response else "the response"
    response = column if fact.role in (FLOOR, CEILING) and fact.column else response
    return _STATEMENTS[fact.role][not is_true].format(column, value_text(labels, fact), y=response)


def replies(data: LabelledTable, study: Study) -> list[tuple[Fact, str]]:
    """Each fact that is declared, denied or not known, with a clause that says so."""
    said = [(fact, statement(data, study, fact)) for fact in study.facts]
    said += [(fact, statement(data, study, fact, is_true=False)) for fact in study.denied]
    return said + [(fact, f"it is not known whether {statement(data, study, fact)}") for fact in study.unsure]


def aim(data: LabelledTable, study: Study, verb: str = "is") -> str:
    """A clause on what the study is for. Empty if that has not been said."""
    if study.effects:
        return f"the aim {verb} to measure the effect of {listing(data.labels.titles(study.effects))}"
    return f"the aim {verb} to predict the response" * study.predicts


def premises(model: Model, study: Study) -> str:
    """A sentence on the replies that a clean verdict rests on. Empty if there are none."""
    said = [statement(model, study, fact) for fact in study.facts]
    said += [statement(model, study, fact, is_true=False) for fact in study.denied]
    sentences = [f"It takes as given that {listing(said, 3)}."] * bool(said)
    unsure = [statement(model, study, fact) for fact in study.unsure]
    return " ".join(sentences + [f"It is not known whether {listing(unsure, 2, 'or')}."] * bool(unsure))
