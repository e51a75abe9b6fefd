"""Named sets of model features, from which each solver, model part and script declares what it supports.

A feature is named after its field of `ModelSpec` or of `Formula`, with its value where that is one of a few. Whatever
meets a feature that it does not list declines it. So a new feature goes into none of these sets, but into the list of
each thing that has been made to handle it.
"""

ROW_FILTERS = frozenset({"ranges", "without"})
WEIGHTS = frozenset({"weights", "weighting=precision", "weighting=frequency"})
# These leave a model's likelihood and its errors as any textbook has them.
BASIC = ROW_FILTERS | WEIGHTS | {"offsets", "inference=large_sample"}

SURVEY = frozenset({"weighting=sampling", "strata"})
SANDWICHES = frozenset({"cluster", *(f"covariance={kind}" for kind in ("HC0", "HC1", "HC2", "HC3", "HAC"))})
ROBUST = SURVEY | SANDWICHES
FIRTH = frozenset({"method=firth"})
POWER = frozenset({"power"})
SMOOTHS = frozenset({"smooths", "smoothness", "smoothing=reml", "smoothing=gcv"})
ZERO_PART = frozenset({"zero"})
DISPERSION_FORMULA = frozenset({"dispersion"})
CENSORING = frozenset({"censoring"})
STRATA_TERMS = frozenset({"strata_terms"})
CORRELATION = frozenset({"correlation"})
IMPUTATION = frozenset({"missing=impute", "imputations", "auxiliary"})
PENALTY = frozenset(
    {
        "penalty=lasso",
        "penalty=ridge",
        "penalty=elastic_net",
        "strength",
        "mixing",
        "folds",
        "unpenalised",
        "factors=whole",
    }
)
GROUPS = frozenset({"random", "quadrature", "method=ml"})

# One fit of one table's complete rows, which are independent but for any random terms.
CLASSICAL = BASIC | ROBUST | FIRTH | POWER | SMOOTHS | ZERO_PART | DISPERSION_FORMULA | GROUPS
# The same, or with rows that are censored, compared within sets, or correlated over time.
ANY_DESIGN = CLASSICAL | CENSORING | STRATA_TERMS | CORRELATION
# What the summary and the methods paragraph have words for.
DESCRIBED = ANY_DESIGN | IMPUTATION | PENALTY
