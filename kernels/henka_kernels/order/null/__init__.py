"""The null hypothesis: what "no change" looks like beyond the current autoregression."""
