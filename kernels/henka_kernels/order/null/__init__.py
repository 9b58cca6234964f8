"""The null hypothesis: what "no change" looks like beyond the current autoregression.

`walk.py` mixes the incumbent with a random walk. `residuals.py` runs checks on the incumbent's
residuals, using the other four modules. None of this is in the thesis.
"""
