"""Does the model allow for all that its study declares?"""

from glmcore.diagnosis.allowance import allow_for, ignored_facts
from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.diagnosis.refitting import Refits
from glmcore.diagnosis.study_phrases import statement
from glmcore.errors import listing
from glmcore.models.model import Model
from glmcore.study import Study, columns_of


def check(model: Model, study: Study) -> Finding | None:
    if not study.facts:
        return None
    if not (ignored := ignored_facts(model, study)):
        return Finding("study", "ok", "The model allows for all that is said of the study.", title="Study allowed for")
    allowance = allow_for(model, study, Refits(model))
    facts = [fact for fact in ignored if fact not in allowance.unmet] or ignored
    said = listing((statement(model, study, fact) for fact in facts), 3)
    columns = tuple(name for fact in facts for name in columns_of(fact, model.table.columns))
    if not allowance.changes:
        message = f"The study says that {said}, but no model that allows for that can be fitted to these rows."
        advice = "Read the results with that in mind, or change the study."
        return Finding("study", "remark", message, advice, title="Study not allowed for", columns=columns)
    phrases = [phrase for _, phrase in allowance.changes]
    return Finding(
        "study",
        "serious",
        f"The study says that {said}, and the model does not allow for that.",
        f"Use {listing(phrases, 9)}.",
        (Remedy(allowance.label, allowance.model.spec, is_declared=True),),
        title="Study not allowed for",
        columns=columns,
    )
