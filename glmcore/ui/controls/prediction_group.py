"""Whom a mixed model's what-if is for: a typical group, a new one, the average over all, or one that the fit saw."""

from functools import partial

from glmcore.models.model import Model
from glmcore.ui.components.widgets import choice
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

MOST_LEVELS = 1_000
GENERIC_GROUPS = {"typical": "A typical one", "new": "A new one", "average": "All, on average"}


def _group_levels(result: Result, model: Model) -> dict[str, tuple[int, int]]:
    """The grouping and code of each group that the fit saw, by its name."""

    def listed() -> dict[str, tuple[int, int]]:
        return {
            f"{groups.name} {groups.label(code)}": (place, code)
            for place, groups in enumerate(model.random_effects.groupings)
            for code in groups.order[:MOST_LEVELS].tolist()
        }

    return result.kept("levels", listed)


def _group_title(result: Result, whose: str) -> str:
    """One choice of group in the table's labels. The view holds it by its name, so that labels may change."""
    if whose in GENERIC_GROUPS:
        return GENERIC_GROUPS[whose]
    model = result.model
    place, code = _group_levels(result, model)[whose]
    groups = model.random_effects.groupings[place]
    return f"{model.labels.of_term(groups.name)} {model.labels.level(groups.name, groups.label(code))}"


def _generic_groups(model: Model) -> list[str]:
    """Which of "typical", "new" and "average" the model can predict for."""
    has_own_average = model.predictions.has_average and model.parts[0].link != "identity"
    return [name for name in GENERIC_GROUPS if name != "average" or has_own_average]


def model_for_group(result: Result, whose: str) -> Model:
    """The model as it predicts for the chosen group, or for a typical one if that group is no longer in it."""
    if not (model := result.model).is_mixed:
        return model
    if whose not in GENERIC_GROUPS and (level := _group_levels(result, model).get(whose)):
        return model.for_groups("own", level)
    return model.for_groups(whose if whose in _generic_groups(model) else "typical")


def prediction_group_title(result: Result, whose: str) -> str:
    """The group that `model_for_group` predicts for, in words."""
    if not (model := result.model).is_mixed:
        return whose
    if whose in _group_levels(result, model):
        return _group_title(result, whose)
    whose = whose if whose in _generic_groups(model) else "typical"
    return "the average over all groups" if whose == "average" else f"a {whose} group"


def prediction_group_control(work: Workspace, result: Result) -> None:
    model, groupings = result.model, result.model.random_effects.groupings
    options = [*_generic_groups(model), *_group_levels(result, model)]
    label = f"Which {model.labels.of_term(groupings[0].name) if len(groupings) == 1 else 'group'}"
    present = work.view.whose if work.view.whose in options else "typical"
    choice(label, "whose", present, options, lambda whose: work.change_view(whose=whose), partial(_group_title, result))
