"""From the probability of each of ten counts to the deviance and the AIC."""

from typing import Any

import numpy as np
import scipy

from glmcore.explain.numbers import fixed, number
from glmcore.lessons.labs.scene import Control, Json, mark, plot, scene, slider, varying

COUNTS = np.array([1, 1, 2, 4, 1, 4, 4, 2, 2, 0])


def counts() -> Json:
    mean = slider("mean", "Mean", 0.6, 5, 0.1, 3.8, sets={"model": 0})
    model = Control("model", "Model", ["One mean", "Saturated"], kind="choice", write=str)
    rows, grid = np.arange(1, 11), np.array(mean.values)

    def chances(mu: Any) -> Any:
        return scipy.stats.poisson.pmf(COUNTS, mu)

    def log_likelihood(mu: Any) -> float:
        return float(np.log(chances(mu)).sum())

    def by_model(work: Any) -> Json:
        """`work` takes the model's means, and how many of them are free."""
        return varying(lambda m, mu: work(COUNTS, 10) if m == "Saturated" else work(mu, 1), model, mean)

    ceiling = log_likelihood(COUNTS)
    here = by_model(lambda mu, _: np.unique(mu).astype(float))
    height = by_model(lambda mu, _: np.full(len(np.unique(mu)), log_likelihood(mu)))
    each = plot(
        "The probability of each count",
        ("The ten counts", 0.4, 10.6, list(zip(rows.tolist(), map(str, COUNTS), strict=True))),
        ("Probability", 0, 1.05),
        mark("bars", "blue", rows, by_model(lambda mu, _: chances(mu)), label="This model"),
        mark("rings", "green", rows, chances(COUNTS), label="Saturated"),
    )
    curve = plot(
        "The sum of their logs",
        ("Mean", -0.2, 5.1),
        ("Log-likelihood", -29, -10),
        mark("level", "green", y=[ceiling], label="Saturated"),
        mark("line", by_model(lambda _, k: "blue" if k == 1 else "grey"), grid, [log_likelihood(mu) for mu in grid]),
        mark(
            "segments",
            "orange",
            here,
            height,
            x2=here,
            y2=by_model(lambda mu, _: [ceiling] * len(np.unique(mu))),
            label="Half the deviance",
        ),
        mark("dots", "red", here, height, size=1.5),
    )
    figures = {
        "Likelihood": by_model(lambda mu, _: number(float(chances(mu).prod()))),
        "Log-likelihood": by_model(lambda mu, _: fixed(log_likelihood(mu), 2)),
        "Deviance": by_model(lambda mu, _: fixed(2 * (ceiling - log_likelihood(mu)), 2)),
        "AIC at its best": by_model(lambda mu, k: fixed(2 * k - 2 * log_likelihood(mu if k > 1 else COUNTS.mean()), 2)),
    }
    notes = {
        "One mean": "Multiply the bars for the likelihood. AIC is −2 × its log at the peak, plus 2 for the one mean.",
        "Saturated": "Each count is its own mean, which no model can beat. But AIC charges 2 for each of the ten.",
    }
    buttons = {"Go to the peak": {"mean": mean.values.index(COUNTS.mean()), "model": 0}}
    return scene([each, curve], [mean, model], figures, varying(notes.get, model), buttons=buttons)
