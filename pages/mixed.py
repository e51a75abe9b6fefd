"""The Mixed page, for mixed models of rows that come in groups."""

from glmcore.ui.app import shell

# isort: split
from glmcore.families import FAMILIES
from glmcore.models.mixed.build import why_no_random_terms
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Mixed",
    icon="groups",
    group="Measurements",
    order=16,
    purpose="Repeated measures, or rows in groups",
    families=tuple(name for name, family in FAMILIES.items() if not (why_no_random_terms(family) or family.two_part)),
    example="sleepstudy",
    suits=lambda column: column.is_scale,
    has_groups=True,
)

if __name__ == "__main__":
    shell.run()
