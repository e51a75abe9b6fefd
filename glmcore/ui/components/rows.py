"""A table's own rows, as a grid."""

import pandas as pd
import streamlit as st

from glmcore.formula.dates import with_dates_as_text

MOST_ROWS, MOST_COLUMNS = 1_000, 200


def show_rows(table: pd.DataFrame, height: int) -> None:
    """Draw the first rows. A missing cell is blank, as None could be a level. Levels of other rows are not sent."""
    shown = with_dates_as_text(table.iloc[:MOST_ROWS, :MOST_COLUMNS])
    text = {name: "str" for name, dtype in shown.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)}
    st.dataframe(shown.astype(text), height=height if 32 * (len(shown) + 1) > height else "content", placeholder="")
    if len(table) > MOST_ROWS:
        st.caption(f"The first {MOST_ROWS:,} of {len(table):,} rows.")
