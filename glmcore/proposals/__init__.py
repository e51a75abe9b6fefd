"""What a table's layout suggests about its columns: groups, time, censoring, an exposure, positions and limits.

The questions, the checks of residuals and a page's first model all take their candidates from here. A proposal is
never acted on unasked.
"""
