"""Change the study, and with it whatever in the model it calls for."""

from contextlib import suppress
from dataclasses import fields, replace

from glmcore.diagnosis import Remedy
from glmcore.diagnosis.allowance import allow_for
from glmcore.diagnosis.model_layout import study_of
from glmcore.errors import InputError
from glmcore.formula.editing import with_term, write_formula
from glmcore.formula.syntax import names_in
from glmcore.models.model import ModelSpec
from glmcore.study import Fact, Study
from glmcore.ui.session.change_data import add_step
from glmcore.ui.session.default_model import new_variable
from glmcore.ui.session.history import EditKind
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace


def apply_remedy(work: Workspace, result: Result, remedy: Remedy, study: Study | None = None) -> None:
    """Apply only the fields that the remedy changes, so that the visitor's ranges and other choices stay."""
    if remedy.step is not None:
        add_step(work, remedy.step)
        work.add_to_notice(f"The Data page has a new step: {remedy.step.sentence()}.")
        return
    old, new = result.model.spec, remedy.spec
    changes = {f.name: getattr(new, f.name) for f in fields(ModelSpec) if getattr(new, f.name) != getattr(old, f.name)}
    if "without" in changes:
        changes["without"] = tuple(dict.fromkeys(result.spec.without + changes["without"]))
    if "family" in changes:
        changes["link"] = remedy.spec.link
    work.change(remedy.label, study=(study or work.study) if remedy.is_declared else None, **changes)


def set_study(work: Workspace, study: Study) -> None:
    """Make this the study. If it declares something new, the model allows for that in the same edit."""
    assert work.analysis is not None and work.source is not None
    if work.spec is not None and set(study.facts) - set(work.study.facts):
        with suppress(InputError):  # the page says why the model cannot be fitted
            result = work.source.fit(work.spec)
            if result.model.converged and (found := allow_for(result.model, study_of(result.model, study))).changes:
                return apply_remedy(work, result, Remedy(found.label, found.model.spec, is_declared=True), study)
    work.commit(replace(work.analysis, study=study), EditKind.STUDY)


def take_back(work: Workspace, fact: Fact) -> None:
    """Forget what was said of a fact, so that it may be asked about again. The model stays as it is."""
    study = work.study
    set_study(work, replace(study.reopened(fact), replies=max(study.replies - 1, 0)))


def set_aim(work: Workspace, effects: tuple[str, ...], predicts: bool = False) -> None:
    """Say what the study is for. An effect in question that the model lacks is added to it."""
    assert work.source is not None
    study, formula = replace(work.study, effects=effects, predicts=predicts), work.formula
    used = names_in(formula.response, *(v for side in formula.sides for v in side.variables)) if formula else effects
    if not (added := work.source.columns.among([name for name in effects if name not in used])):
        return set_study(work, study)
    assert formula is not None
    for column in added:
        formula = with_term(formula, (new_variable(column, work.model_page),))
    work.change(study=study, formula=write_formula(formula))
