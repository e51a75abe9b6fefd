"""The labs. Each has one or more views, and a view is a function that returns a scene."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from glmcore.errors import InputError, listing
from glmcore.lessons.labs import by_hand, distributions, groups, irls, likelihood, missing, plot_games, simulated_truth
from glmcore.lessons.labs.scene import Json
from glmcore.saving.tokens import match_name


@dataclass(frozen=True)
class LabView:
    title: str
    build: Callable[..., Json]
    has_rounds: bool = False  # whether `build` takes a seed


@dataclass(frozen=True)
class Lab:
    title: str
    about: str
    views: dict[str, LabView]


LABS = {
    "by-hand": Lab(
        "Fit by hand",
        "Steer a line or a logistic curve through the data, and watch your point slide down to the best fit.",
        {"line": LabView("A line", by_hand.line_scene), "logistic": LabView("A logistic curve", by_hand.logit_scene)},
    ),
    "likelihood": Lab(
        "Likelihood and deviance",
        "Ten counts, from each one's probability to the log-likelihood, the saturated model and AIC.",
        {"likelihood": LabView("Ten counts", likelihood.likelihood_scene)},
    ),
    "distributions": Lab(
        "Distributions and links",
        "How each family's shape and variance follow its mean, and how links and odds carry a number back.",
        {
            "poisson": LabView("Poisson", distributions.poisson_scene),
            "scatter": LabView("Poisson scatter", distributions.poisson_scatter_scene),
            "negative-binomial": LabView("Negative binomial", distributions.negative_binomial_scene),
            "binomial": LabView("Binomial", distributions.binomial_scene),
            "gamma": LabView("Gamma", distributions.gamma_scene),
            "inverse-gaussian": LabView("Inverse Gaussian", distributions.inverse_gaussian_scene),
            "zero-inflated": LabView("Zero-inflated", distributions.zero_inflated_scene),
            "links": LabView("Links", distributions.links_scene),
            "odds": LabView("Odds", distributions.odds_scene),
        },
    ),
    "irls": Lab(
        "IRLS, one step at a time",
        "The fitting algorithm in slow motion: working responses, their weights, and the next line.",
        {"irls": LabView("Beetles", irls.irls_scene)},
    ),
    "truth": Lab(
        "You set the truth",
        "Plant faults in simulated counts. See what the diagnostics catch, and which intervals keep their promise.",
        {"truth": LabView("Counts", simulated_truth.truth_scene)},
    ),
    "groups": Lab(
        "Rows in groups",
        "Set the groups' number, size and spread. See each group shrink, and which interval covers the truth.",
        {"groups": LabView("Shrinkage and coverage", groups.shrinkage_scene)},
    ),
    "missing": Lab(
        "Who goes missing?",
        "Set who withholds an answer, and why. See what the complete rows find, and what filling the gaps finds.",
        {"missing": LabView("Complete rows and imputation", missing.missing_scene)},
    ),
    "eye": Lab(
        "Train your eye",
        "Pick the real residual plot out of a line-up, name the planted fault, and guess the correlation.",
        {
            "line-up": LabView("Line-up", plot_games.line_up_scene, has_rounds=True),
            "fault": LabView("Name the fault", plot_games.name_the_fault_scene, has_rounds=True),
            "correlation": LabView("Guess the correlation", plot_games.guess_correlation_scene, has_rounds=True),
        },
    ),
}
VIEWS = {name: view for lab in LABS.values() for name, view in lab.views.items()}


@lru_cache(maxsize=64)
def cached_scene(name: str, seed: int = 0) -> Json:
    view = VIEWS[name]
    return view.build(seed) if view.has_rounds else view.build()


def start_positions(views: Sequence[str], wanted: Mapping[str, str]) -> dict[str, dict[str, int]]:
    """For each lab view, the positions at which its controls show the wanted values."""
    labels = {v: {c["name"]: c["labels"] for c in cached_scene(v)["controls"] if c["kind"] != "hidden"} for v in views}
    for name in wanted:
        match_name(name, list(dict.fromkeys(control for each in labels.values() for control in each)), "control")
    return {
        view: {name: _control_position(name, each[name], value) for name, value in wanted.items() if name in each}
        for view, each in labels.items()
    }


def _control_position(name: str, labels: list[str], value: str) -> int:
    def normalise(text: str) -> str:
        text = text.casefold().replace("−", "-")
        return text.rstrip("0").rstrip(".") if "." in text else text

    if normalise(value) not in (stops := list(map(normalise, labels))):
        abridged = f"{', '.join(labels[:3])} and so on to {labels[-1]}"
        offered = listing(labels, 12, "or") if len(labels) <= 12 else abridged
        raise InputError(f"The lab's {name} has no stop at {value[:40]}. It has {offered}.")
    return stops.index(normalise(value))
