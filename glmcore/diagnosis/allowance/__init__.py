"""Make a model allow for what its study declares, without a test and in a way that its family can take."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from glmcore.diagnosis.allowance import of_predictors, of_response, of_rows
from glmcore.diagnosis.allowance.base import Setting, Way
from glmcore.diagnosis.model_layout import predictor_columns
from glmcore.diagnosis.refitting import Refits
from glmcore.errors import InputError
from glmcore.models.model import Model
from glmcore.study import Fact, Study

_RULES = of_response.RULES | of_predictors.RULES | of_rows.RULES


@dataclass(frozen=True)
class Allowance:
    """The model that allows for a study, with each change that led to it and the facts that no model could take."""

    model: Model
    changes: tuple[tuple[Fact, str], ...] = ()
    unmet: tuple[Fact, ...] = ()

    @property
    def label(self) -> str:
        """For a button, and for the trail."""
        return f"Use {self.changes[0][1]}" if len(self.changes) == 1 else "Allow for the study"


def ignored_facts(model: Model, study: Study) -> list[Fact]:
    """The declared facts that the model does not allow for."""
    if not (facts := study.facts):
        return []
    setting = Setting(model, study)
    return [fact for fact in facts if not _RULES[fact.role].is_met(setting, fact)]


def keeps_to(study: Study, old: Model, new: Model) -> bool:
    """Whether a new model still has the effects in question, and allows for all that the old one did."""
    lost = set(study.effects) & set(predictor_columns(old)) - set(predictor_columns(new))
    return not lost and (not (ignored := ignored_facts(new, study)) or {*ignored} <= {*ignored_facts(old, study)})


def allow_for(model: Model, study: Study, refits: Refits | None = None) -> Allowance:
    """Allow for each fact in turn, by the first of its ways that gives a sound fit."""
    if model.imputation:  # the ways are weighed on one set, and the gaps are filled afresh for the one that is taken
        plain = allow_for(model.one_set, study, refits)
        pooled = plain.model.spec.filled_as(model.spec).fit(model.recipe, model.limits) if plain.changes else model
        return replace(plain, model=pooled)
    refits, changes, tried = refits or Refits(model), [], set()
    while fact := next((each for each in ignored_facts(model, study) if each not in tried), None):
        tried.add(fact)
        if found := next(_sound_ways(Setting(model, study), fact, refits), None):
            changes.append((fact, found[0].phrase))
            model = found[1]
    return Allowance(model, tuple(changes), tuple(ignored_facts(model, study)))


def models_if_true(model: Model, study: Study) -> Iterator[tuple[Fact, Model]]:
    """For each fact that is not known, the model that would allow for it, if that is another."""
    for fact in study.unsure:
        with suppress(InputError):  # a stored fact may have a value that no study can hold
            if fact.role in _RULES and (found := allow_for(model, study.with_facts([fact]))).changes:
                yield from [(fact, found.model)] * (fact in dict(found.changes))


def _sound_ways(setting: Setting, fact: Fact, refits: Refits) -> Iterator[tuple[Way, Model]]:
    old, study, rule = setting.model, setting.study, _RULES[fact.role]
    # What follows in the study's order is allowed for again, if this change takes it out.
    earlier = set(study.facts[: study.facts.index(fact) + 1]) - set(ignored_facts(old, study)) | {fact}
    effects = set(study.effects) & set(predictor_columns(old))
    for way in rule.ways(setting, fact, refits):
        if (new := refits.of(way.spec)) is None or not effects <= set(predictor_columns(new)):
            continue
        is_same_family = new.family.name == old.family.name
        if is_same_family and any(
            getattr(new.fit, kind).sum() > getattr(old.fit, kind).sum() for kind in way.must_not_add
        ):
            continue
        if earlier.isdisjoint(ignored_facts(new, study)):
            yield way, new
