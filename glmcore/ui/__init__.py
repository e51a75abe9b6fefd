"""The Streamlit app. Nothing outside this package imports Streamlit."""

import streamlit as st

# Community Cloud overrides config.toml with a setting that shows tracebacks. This comes before the rest can fail.
if st.runtime.exists():
    st.set_option("client.showErrorDetails", "none")
