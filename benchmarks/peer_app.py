"""A Poisson page written the obvious way, on statsmodels and Altair. slider.py runs it."""

import altair as alt
import numpy as np
import pandas as pd
import statsmodels.api as sm
import streamlit as st
from scipy import stats

st.set_page_config(layout="wide")
table = st.cache_data(pd.read_csv)("table.csv")
ends = st.slider("Range of x1", -5.0, 5.0, (-2.0, 5.0), 0.05)
kept = table[table["x1"].between(*ends)]
result = sm.GLM.from_formula("count ~ x1 + x2 + x3 + g1", kept, family=sm.families.Poisson()).fit()
st.dataframe(np.exp(pd.concat([result.params, result.conf_int()], axis=1, ignore_index=True)))
residuals = np.asarray(result.resid_deviance)
plots = [
    (result.mu, residuals),
    stats.probplot(residuals, fit=False),
    (result.mu, np.sqrt(np.abs(residuals))),
    (result.get_hat_matrix_diag(), residuals),
]
for place, (x, y) in zip(st.columns(4), plots, strict=True):
    place.altair_chart(alt.Chart(pd.DataFrame({"x": x, "y": y}), height=220).mark_circle().encode(x="x", y="y"))
