"""Someone who knows how a study was made, and replies truthfully."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from glmcore.diagnosis.questions import StudyQuestion
from glmcore.formula.values import level_name
from glmcore.study import COORDINATES, EVENT, GROUPS, MATCHED, Fact, Study

Case = dict[str, Any]


def listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [] if given is None else [given]


@dataclass
class Author:
    case: Case
    table: pd.DataFrame
    replies: list[str] = field(default_factory=list)
    confirmed: int = 0

    def are_same_groups(self, first: str, second: str) -> bool:
        """Whether two names, such as 'plot' and 'block:shade', put the same rows together."""
        codes = [self.table.groupby(name.split(":"), sort=False, dropna=False).ngroup() for name in (first, second)]
        return codes[0].equals(codes[1])

    def confirms(self, fact: Fact) -> bool:
        truth = self.case.get("true", {})
        known = listed(truth.get(fact.role))
        if fact.role in (GROUPS, MATCHED):
            return any(self.are_same_groups(fact.column, name) for name in known + listed(truth.get(MATCHED)))
        if fact.role == EVENT:
            return list(map(level_name, known)) == [fact.column, level_name(fact.value)]
        if fact.role == COORDINATES:
            return {fact.column, fact.value} <= set(known)
        return (fact.column if fact.value is None else fact.value) in known

    def reply(self, question: StudyQuestion, study: Study) -> Study:
        """The study after the fullest answer that is wholly true."""
        news = [(answer, set(answer.study.facts) - set(study.facts)) for answer in question.answers[::-1]]
        true = [(answer, facts) for answer, facts in news if all(map(self.confirms, facts))]
        most = max(len(facts) for _, facts in true)
        answer = [answer for answer, facts in true if len(facts) == most][-1 if most else 0]
        self.confirmed += bool(most)
        self.replies.append(f"{question.text} {answer.label}.")
        return answer.study
