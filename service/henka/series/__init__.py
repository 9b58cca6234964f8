"""Turns labelled series from a metrics system into streams."""
