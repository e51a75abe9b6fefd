"""What Undo, Redo, Back or Forward has changed, in words."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from glmcore.diagnosis.study_phrases import aim, replies
from glmcore.errors import listing
from glmcore.families import FAMILIES
from glmcore.models.spec import PENALTY_CHOICES
from glmcore.saving.choices import PageModel
from glmcore.ui.app.page import model_pages
from glmcore.ui.session.analysis import Analysis
from glmcore.ui.session.history import HistoryState

_OPTIONS = {
    "ranges": "the range of rows",
    "without": "the rows left out",
    "link": "the link",
    "dispersion": "the formula of the spread",
    "power": "the power",
    "strength": "the strength of the penalty",
    **dict.fromkeys(PENALTY_CHOICES, "the penalty"),
    **dict.fromkeys(("weights", "weighting"), "the weights"),
    **dict.fromkeys(("covariance", "cluster", "strata", "inference"), "the errors"),
    **dict.fromkeys(("smoothing", "smoothness"), "the smoothness"),
    **dict.fromkeys(("missing", "imputations", "auxiliary"), "the filling of gaps"),
}
_SETTINGS = {
    "level": "the confidence level",
    "residual": "the kind of residual",
    "step_sizes": "the steps of the effects",
    "marked": "the marked rows",
    "ignored": "the fixes that you ignored",
    "skips_aim": "whether you are asked for your aim",
    **dict.fromkeys(("what_if_values", "whose"), "the what-if"),
    **dict.fromkeys(("column", "group", "scale"), "the fitted curve's settings"),
}


def summarise_move(action: str, left: HistoryState, present: HistoryState, is_backward: bool) -> str:
    """A sentence that names each difference between two states of the work. Empty if there is none."""
    # A page may be showing an example of its own in place of the visitor's table.
    before, after = (
        s.seen if s.seen and s.seen.base is (s.settled or s.seen).base else s.settled for s in (left, present)
    )
    if before is None or after is None or before.name != after.name:
        shown = f"“{after.base.title}” is open" if after else "no table is open"
        return f"{action}: {shown} in place of “{before.base.title}”." if before and before != after else ""
    clauses = list(_differences(before, after, left.settled, is_backward))
    return f"{action}: {'; '.join(clauses)}." if clauses else ""


def _differences(before: Analysis, after: Analysis, settled: Analysis | None, is_backward: bool) -> Iterator[str]:
    if (old := before.base) is not (new := after.base):
        is_same_file = old.file and new.file and old.file.content is new.file.content
        which = "earlier" if is_backward else "later"
        yield f"{new.title} is {f'read in the {which} way' if is_same_file else f'the {which} copy'} again"
    lists = {
        "the step": [[f"“{step.sentence()}”" for step in each.steps] for each in (before, after)],
        "the statement": [[f"“{text}”" for _, text in replies(each.base, each.study)] for each in (before, after)],
        "pin": [[pin.name for pin in each.pins] for each in (before, after)],
        "the report's item": [[f"“{exhibit.title}”" for exhibit in each.exhibits] for each in (before, after)],
    }
    for noun, (had, has) in lists.items():
        for names, fate in ((_surplus(had, has), "removed"), (_surplus(has, had), "back")):
            if names:
                yield f"{noun}{'s' * (len(names) > 1)} {listing(names, 3)} {'are' if len(names) > 1 else 'is'} {fate}"
    for model in before.models:
        title = "the model" if len(before.models) == 1 else f"the {model_pages()[model.page].title} page's model"
        if (other := after.model_on_page(model.page)) is None and settled and model in settled.models:
            yield f"{title}, {model.spec.formula}, is removed"
        elif other is not None and other.spec != model.spec:
            yield _model_change(title, model, other)
    if (before.study.effects, before.study.predicts) != (after.study.effects, after.study.predicts):
        yield aim(after.base, after.study) or "the study has no aim"
    if settings := _changed_fields(before.view, after.view, _SETTINGS):
        yield f"{listing(settings)} changed"


def _surplus(names: list[str], others: Iterable[str]) -> list[str]:
    """The names that are left when each of the others has cancelled one."""
    left = list(names)
    for name in others:
        if name in left:
            left.remove(name)
    return left


def _model_change(title: str, before: PageModel, after: PageModel) -> str:
    old, new = before.spec, after.spec
    now = [new.formula] * (new.formula != old.formula) + [FAMILIES[new.family].title] * (new.family != old.family)
    options = _changed_fields(old, new, _OPTIONS)
    if now:
        return f"{title} is {', '.join(now)} again" + f", with {listing(options)} as then" * bool(options)
    return f"in {title}, {listing(options) or 'the way of fitting'} changed"


def _changed_fields(old: Any, new: Any, titles: Mapping[str, str]) -> list[str]:
    return list(dict.fromkeys(title for name, title in titles.items() if getattr(old, name) != getattr(new, name)))
