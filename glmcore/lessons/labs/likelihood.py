"""The lab that goes from the probability of each of ten counts to the deviance and the AIC."""

from typing import Any

import numpy as np
import scipy

from glmcore.explain.numbers import fixed, number
from glmcore.lessons.labs.scene import Control, Json, mark, plot, scene, slider, varying

COUNTS = np.array([1, 1, 2, 4, 1, 4, 4, 2, 2, 0])


def likelihood_scene() -> Json:
    mean = slider("mean", "Mean", 0.6, 5, 0.1, 3.8, sets={"model": 0})
    model = Control("model", "Model", ["One mean", "Saturated"], kind="choice", write=str)
    rows, grid = np.arange(1, 11), np.array(mean.values)

    def probabilities(mu: Any) -> Any:
        return scipy.stats.poisson.pmf(COUNTS, mu)

    def log_likelihood(mu: Any) -> float:
        return float(np.log(probabilities(mu)).sum())

    def by_model(compute: Any) -> Json:
        """A part of the scene that is computed from the chosen model's means and how many of them are free."""
        return varying(lambda m, mu: compute(COUNTS, 10) if m == "Saturated" else compute(mu, 1), model, mean)

    saturated = log_likelihood(COUNTS)
    here = by_model(lambda mu, _: np.unique(mu).astype(float))
    height = by_model(lambda mu, _: np.full(len(np.unique(mu)), log_likelihood(mu)))
    top = by_model(lambda mu, _: [saturated] * len(np.unique(mu)))
    each = plot(
        "The probability of each count",
        ("The ten counts", 0.4, 10.6, list(zip(rows.tolist(), map(str, COUNTS), strict=True))),
        ("Probability", 0, 1.05),
        mark("bars", "blue", rows, by_model(lambda mu, _: probabilities(mu)), label="This model"),
        mark("rings", "green", rows, probabilities(COUNTS), label="Saturated"),
    )
    curve = plot(
        "The sum of their logs",
        ("Mean", -0.2, 5.1),
        ("Log-likelihood", -29, -10),
        mark("level", "green", y=[saturated], label="Saturated"),
        mark("line", by_model(lambda _, k: "blue" if k == 1 else "grey"), grid, [log_likelihood(mu) for mu in grid]),
        mark("segments", "orange", here, height, x2=here, y2=top, label="Half the deviance"),
        mark("dots", "red", here, height, size=1.5),
    )
    figures = {
        "Likelihood": by_model(lambda mu, _: number(float(probabilities(mu).prod()))),
        "Log-likelihood": by_model(lambda mu, _: fixed(log_likelihood(mu), 2)),
        "Deviance": by_model(lambda mu, _: fixed(2 * (saturated - log_likelihood(mu)), 2)),
        "AIC at its best": by_model(lambda mu, k: fixed(2 * k - 2 * log_likelihood(mu if k > 1 else COUNTS.mean()), 2)),
    }
    notes = {
        "One mean": "Multiply the bars for the likelihood. AIC is −2 × its log at the peak, plus 2 for the one mean.",
        "Saturated": "Each count is its own mean, which no model can beat. But AIC charges 2 for each of the ten.",
    }
    buttons = {"Go to the peak": {"mean": mean.values.index(COUNTS.mean()), "model": 0}}
    return scene([each, curve], [mean, model], figures, varying(notes.get, model), buttons=buttons)
