"""Contingency tables."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage
from glmcore.ui.controls import contingency

PAGE = ModelPage(
    title="Log-linear",
    icon="grid_view",
    group="Categories",
    order=42,
    purpose="Which factors of a table are associated",
    families=("poisson",),
    example="hair_and_eyes",
    suits=lambda column: column.is_count,
    adapt=contingency.as_table,
    controls=contingency.controls,
    slider=contingency.association_slider,
    picture=contingency.picture,
)

if __name__ == "__main__":
    shell.run()
