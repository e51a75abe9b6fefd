"""From an upload to a file to hand in."""

import io

import numpy as np
import pandas as pd
from test_export_files import words

NAME = "*rain* <i>(mm)"


def download(visitor, label):
    with visitor.page.expect_download(timeout=60_000) as started:
        visitor.page.locator(".st-key-export").get_by_role("button", name=label, exact=True).click()
    return started.value.suggested_filename, started.value.path().read_bytes()


def test_an_upload_goes_through_a_remedy_and_a_comparison_to_a_word_report(visit):
    random = np.random.default_rng(3)
    rain = random.uniform(0, 4, 300).round(2)
    snails = random.negative_binomial(1.5, 1.5 / (1.5 + np.exp(1 + 0.4 * rain)))
    visitor = visit("poisson")
    page = visitor.page
    visitor.upload("field notes.csv", pd.DataFrame({"snails": snails, NAME: rain}).to_csv(index=False).encode())
    visitor.until(lambda: visitor.formula() == f"snails ~ `{NAME}`")
    page.locator(".st-key-pin button").click()
    visitor.shows("Pinned", ".st-key-pin")
    page.locator(".st-key-verdict").get_by_role("button", name="negative binomial").click()
    visitor.shows("Negative binomial", "h1")
    visitor.shows("No fault found", ".st-key-verdict")
    page.locator(".st-key-pin button").click()
    visitor.shows("Pinned", ".st-key-pin")

    page.get_by_role("link", name="Compare").first.click()
    visitor.shows("AIC")
    compared = visitor.text()
    page.locator(".st-key-pins").get_by_role("button", name="Open").last.click()
    visitor.shows("Negative binomial", "h1")
    page.get_by_role("tab", name="Paper").click()
    visitor.shows("beside your file")

    name, content = download(visitor, "Word report")
    text = words(content)
    assert name == "field-notes-report.docx"
    assert "field notes.csv has 300 rows and 2 columns" in text
    assert (
        f"negative binomial generalized linear model with the log link to snails in 300 rows, as a function of {NAME}."
        in text
    )
    assert "No fault found" in text
    aic = text.split("\nAIC\n")[1].partition("\n")[0]
    assert aic in compared
    assert aic in visitor.text(".headline")

    slope = pd.read_csv(io.BytesIO(download(visitor, "CSV")[1])).iloc[1]
    assert slope["conf_low"] < 0.4 < slope["conf_high"]
    assert f"{slope['estimate']:.4f}" in text
    assert b'"field notes.csv"' in download(visitor, "R script")[1]
    page.get_by_role("button", name="Cross-check with statsmodels").click()
    visitor.shows("statsmodels agrees", ".cross-check")
