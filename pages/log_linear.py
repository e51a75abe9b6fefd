"""The Log-linear page, for contingency tables."""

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
    reshaped_model=contingency.first_log_linear_model,
    controls=contingency.table_controls,
    slider=contingency.association_slider,
    picture=contingency.draw_mosaic,
)

if __name__ == "__main__":
    shell.run()
