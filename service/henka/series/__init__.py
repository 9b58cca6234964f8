"""Labelled series from a metrics system, on their way to becoming streams."""
