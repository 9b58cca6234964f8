"""Shapes of real data on which detectors go wrong, and changes that none should miss."""
