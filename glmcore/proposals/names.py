"""What a column's name hints at. A name may be in any language, so it can raise a candidate but never rule one out."""

import re
from dataclasses import dataclass
from functools import lru_cache


@lru_cache(4096)
def _words(name: str) -> str:
    """The name in lower case, with a space between its words: 'patientID' and 'patient.id2' are 'patient id'."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+", name)).casefold()


@dataclass(frozen=True)
class Hint:
    """Stems that count anywhere in a name, and short words that count only when whole. Both are patterns."""

    stems: str
    words: str

    def __call__(self, name: str) -> bool:
        return bool(re.search(rf"{self.stems}|\b({self.words})s?\b", _words(name)))


SUBJECT = Hint("subj|patient|participant|person|individ|respondent|animal|child\\b|student\\b|pupil\\b", "id|case")
GROUP = Hint(
    f"{SUBJECT.stems}|family|household|hhold|site|plot|block|school|class|clinic|hospital|cent(er|re)|herd|batch|judge|"
    "rater|item|cluster|group|litter|village|region|district|county|country|province|provider|inst|farm|firm|"
    "plant|tree|nest|brood|cage|tank|pond|transect|station|location|replic|pair|strat(um|a)|team|teacher|worker|"
    "operator|observer|technician|analyst|examiner|assessor|interviewer|therapist|surgeon|physician|doctor|machine|"
    "session|trial|study|colony|plate(?!let)|sample|specimen|id$|(no|nr|num|number|code)$",
    "key|rep|run|set|lab|lot|unit|state|city|town|area|ward|room|pen|bed|row|col|column|dam|sire|dog|cow|rat|pig|mouse",
)
AMOUNT = Hint("^(n|num|number|count|total)\\b|[^su]s\\b", "area|size|age|rate|per|pct|dist|density")
TIME = Hint(
    "time|day|week|month|year|hour|minute|date|visit|wave|occasion|period|session|trial|round|quarter|season|order",
    "age|t|yr|wk|trend|stage",
)
DURATION = Hint(
    "time|day|week|month|years|hours|dur|surv|follow|tenure|length|stop|exit|spell|life|cycles|latency|wait",
    "t|tt|los|fu|os|dfs|pfs|rfs|ttr|yrs",
)
STATUS = Hint(
    "stat(us)?\\b|event|dead|death|died|fail|relap|recur|delta|cens|churn|arrest|ended|outcome|alive|complet|infect",
    "d|rel|ind|obs|observed",
)
EFFORT = Hint(
    "expos|effort|area|pop|risk|expected|years|yrs|hours|days|weeks|months|time|dur|size|total|volume|length|"
    "distance|miles|met(er|re)s|service|holders|person|follow|offset|trials|nights|traps|attempts|number|cases",
    "n|m|t|py|pt|km|tot|num",
)
POSITIONS = (
    (Hint("longitude|easting|^east$", "lon|long|lng"), Hint("latitude|northing|^north$", "lat")),
    (Hint("^x(coord|pos|loc|min|max|cent|km)|utmx", "x"), Hint("^y(coord|pos|loc|min|max|cent|km)|utmy", "y")),
    (Hint("colpos|column", "col"), Hint("rowpos", "row|range")),
)
PERCENTAGE = Hint("percent|score|rate|cover|share|prop", "pct|perc|pc")
CATEGORY = Hint(
    "race|ethnic|group|type|region|categ|code|treat|species|site|relig|marital|occup|sector|indus|colou?r|method|"
    "variety|condition|diet|brand|kind|country|party|cause|histol|block|season|strain|genotype|drug",
    "trt|tx|rx|arm|grp|eth|cell|job",
)


def share_a_stem(first: str, second: str) -> bool:
    """Whether either name holds a word of the other, as lcrime does of crime."""
    pairs = ((_words(first), _words(second)), (_words(second), _words(first)))
    return any(len(word) >= 4 and word in whole for parts, whole in pairs for word in parts.split())
