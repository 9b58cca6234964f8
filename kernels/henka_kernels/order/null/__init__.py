"""The null hypothesis: what "no change" looks like beyond the current autoregression.

`models.py` mixes the incumbent with five simple models of the values themselves. `residuals.py`
runs checks on the incumbent's residuals, using the other four modules. None of this is in the
thesis.
"""
