"""The Logistic page, for yes-or-no responses and successes out of trials."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Logistic",
    icon="toggle_on",
    group="Yes or no",
    order=20,
    purpose="Odds ratios; also probit, risk ratios and Firth's method",
    families=("binomial", "quasibinomial", "beta_binomial"),
    example="beetles",
    suits=lambda column: column.is_binary,
)

if __name__ == "__main__":
    shell.run()
