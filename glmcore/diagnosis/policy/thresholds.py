"""Every number that decides whether a fault is reported, how gravely, and in which order, each with its reason.

A check measures, and takes its status from here. Only what belongs to a test itself stands beside it: how many
candidates it tries, and how it splits its own chance of a false alarm among them.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Severity:
    """The sizes of a fault from which it is a warning, and serious. Below both it is a remark."""

    warning: float
    serious: float = math.inf

    def status(self, size: float) -> str:
        return "serious" if size >= self.serious else "warning" if size >= self.warning else "remark"


# Significance

FALSE_ALARMS = 0.05  # the chance that a healthy model fails any test, shared equally among them
ONCE_FAULTY = 0.015  # each test's level once another has failed, as the model is no longer presumed healthy
FAILS_ALONE = 0.005  # about one test's share of FALSE_ALARMS, for a check that must choose between two of its own
BEYOND_DOUBT = 1e-3  # a column this significant is never dropped, and a fault this significant is not cured
DECISIVE = 1e-4  # for a fault of the mean to go ahead of one of the spread, which may merely mimic it

# Evidence, which is twice the log-likelihood that a cure gains

# The χ² that a test of one degree of freedom needs, to fail four times in five at its share of FALSE_ALARMS.
# Faults for which no likelihood speaks rank here, beside the tests that barely fail.
DETECTABLE = 14
MOST = 0.5  # the share of a fault's evidence that another fault, or a remedy, must match to account for it
ALMOST_ALL = 0.9  # the share at which a simpler account, or one that is found sooner, is taken instead
BENEATH_THE_SPREAD = 1 / 3  # the share for a milder fault of the mean to lead: a looser variance gains from any misfit
BENEATH_THE_GROUPS = 1 / 4  # the share for groups to lead a fault of the mean: they spend far more on the same misfit

# Harm

NARROW_INTERVALS = Severity(1.1, 1.5)  # times too narrow: a 95% interval then covers 92.5%, and 81%
WIDE_INTERVALS = Severity(1.1)  # times too wide, which wastes precision but misleads nobody
# More is needed where the factor is the worst of many rough ones, or the cure makes a model hard to fit and to read.
ROUGHLY_NARROW_INTERVALS, ROUGHLY_WIDE_INTERVALS = Severity(1.2, NARROW_INTERVALS.serious), Severity(1.3)
# Groups that leave the effects' intervals alone still matter to the overall level and to predictions.
NARROW_OVERALL_LEVEL, ALIKE_IN_GROUPS = 1.3, 0.2  # times too narrow; the correlation of two rows
LEAST_SERIAL_CORRELATION = 0.05  # a smaller one changes an interval by under 5%
# In residual standard deviations: a shift that is 2% of the residual variance, and half of it.
SHIFT = Severity(0.14, 0.7)
SHIFT_OF_A_LARGE_RATIO = Severity(0.07, SHIFT.serious)  # much scatter can hide a shift that readers would notice
LARGE_RATIOS = {"log": 1.25, "logit": 1.6}  # by link: the change in one mean, or odds, in twenty that counts as large
SLIGHT_BESIDE_EFFECTS = 0.1  # a shift under this share of the fitted values' own spread changes no conclusion
MOVED_BY_ROWS = Severity(1, 2)  # standard errors: two take an estimate out of its own interval
WIDENED_BY_ROWS = Severity(1.4, 2)  # times: the rows then hold half, and three quarters, of the residual variance
MOVED_BY_A_GROUP, WIDENED_BY_A_GROUP = Severity(1, 4), Severity(1.2, 1.8)  # its random effect takes up much of it
# In the log hazard ratio, from the first event to the last, of two rows that are two SDs of a term apart. From the
# first a ratio of 1.5 runs from 1.1 to 2, and from the second a ratio of 3 starts at 1.
CHANGING_HAZARD = Severity(0.6, 2.2)
# In residual SDs, of the complete rows' mean from that of all. At the first, with a fifth lost, slopes shrink by 4%.
SHIFT_BY_LOST_ROWS = Severity(0.1, 0.3)
FEW_ROWS_LOST = 0.04  # a smaller share cannot shift it so far, even if they are the highest rows
WRONG_ZEROS = Severity(0.02, 0.12)  # the share of rows by which the zeros are off
# Twice the log-likelihood that another shape gains for each row: single rows' intervals are off from the first, and
# from the second a family of that shape is worth about a sixth more rows.
MARKED_SHAPE, WASTEFUL_SHAPE = 0.05, 0.15
# For each slope. The old rule of ten events is too strict: intervals and tests seldom fail from five.
FEWEST_EVENTS_PER_SLOPE, FAR_TOO_FEW_EVENTS = 4, 2
HIGH_INFLATION = 10  # the usual limit for a variance inflation factor
NEEDED_DESPITE_OVERLAP = 3  # the z from which an overlapping term is kept
LONE_ROW = 0.8  # the leverage, and the share of a predictor's variation, from which its effect rests on one row
FEW_EVENTS = 30  # below which a clean verdict says that only a large fault could have been seen
FAINT_POWER = 0.15  # the least detectable share of the scatter from which it says that too

# Remedies

MOST_ROWS_BLAMED = 3  # that may be blamed for another fault or left out; more are a pattern, which needs a model
RARE_ROWS = 1 / 200  # the share of a large table that may be left out all the same
LEAST_SCALE_SAVING = 6  # of AIC, for a change of scale, which changes what every coefficient means
SCALE_SAVING_PER_ROW = 0.05  # so that many rows do not make a slight gain decisive
SCALE_SHARE_OF_BEST_CURE = 0.75  # a scale cures several faults at once, so it need not quite match the best single cure
PRICE_OF_UNFAMILIARITY = 3  # of AIC, that each less familiar scale must save over the one before
PRICE_OF_A_COLUMN, SHARE_FOR_A_COLUMN = 4, 0.04  # in gain, and as a share of it: what a more supple curve must add
# Spare rows: a long-tailed family with fewer fits some exactly and calls the rest outliers.
ROWS_FOR_LONG_TAILS = 15
ROWS_FOR_A_SPREAD = 30  # with fewer, a modelled spread is too unsure for z; a quasi family's t allows for that
SERIES_FOR_A_VISIT = 5  # with fewer, an unstructured covariance costs more precision than it wins
ROWS_FOR_A_SPREAD_TERM = 10  # for each coefficient of a dispersion formula
ENOUGH_TO_CLUSTER = 15  # groups, for their totals to show by how much an interval is off
MOST_RANKS = 7  # values of a bounded response that is better read as ordered categories

# The study

MOST_QUESTIONS = 4  # about one response; whatever is left after them falls to the checks
WORTH_ASKING = 0.1  # the p-value under which residuals raise a question, which costs far less than a false alarm
MOVED_BY_A_COLUMN = 1  # standard errors that an unused column must move an effect by; half if its conclusion turns
RESTATES = 0.98  # the share of variance from which an unused column is the response, or a predictor, in another form
ANOTHER_MEANING = 0.5  # standard errors: a remedy for the spread that moves an effect further has changed what it is
HARMFUL_DISPERSION = 1.25  # times too narrow, from which counts need only fail their own test, and not its share of all
UNMOVED, UNWIDENED = 0.3, 1.1  # standard errors, and times: a remedy that does less leaves an effect as it was


def interval_status(factor: float, is_rough: bool = False) -> str:
    """The status of intervals that should be `factor` times as wide as they are."""
    if factor > 1:
        return (ROUGHLY_NARROW_INTERVALS if is_rough else NARROW_INTERVALS).status(factor)
    return (ROUGHLY_WIDE_INTERVALS if is_rough else WIDE_INTERVALS).status(1 / factor)
