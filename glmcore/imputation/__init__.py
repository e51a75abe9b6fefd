"""Draws of missing predictors that agree with the model to be fitted (Bartlett, Seaman, White and Carpenter, 2015).

Several Markov chains run side by side. Arrays have the chains along their first axis, and the rows along their last.
"""
