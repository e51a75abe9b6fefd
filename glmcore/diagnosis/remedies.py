"""Remedies that several checks offer."""

from glmcore.diagnosis.finding import Remedy
from glmcore.diagnosis.study import Study
from glmcore.families import FAMILIES
from glmcore.formula.editing import write
from glmcore.formula.terms import Formula


def other_family(study: Study, name: str, link: str | None = None) -> Remedy:
    family = FAMILIES[name]
    kept = study.spec.link if study.spec.link in family.links else family.links[0]
    label = f"Use the {family.title} model" + (f" with the {link_name(link)} link" if link and link != kept else "")
    return study.remedy(label, family=name, link=link or kept, method=None)


def other_formula(study: Study, label: str, formula: Formula) -> Remedy:
    return study.remedy(label, formula=write(formula))


def robust_errors(study: Study) -> tuple[Remedy, ...]:
    return () if study.model.is_robust else (study.remedy("Use robust errors", covariance="HC3"),)


def link_name(link: str) -> str:
    return {"sqrt": "square root", "cloglog": "complementary log-log"}.get(link, link.replace("_", " "))
