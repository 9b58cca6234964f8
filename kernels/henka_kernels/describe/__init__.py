"""Describes a change that was found: its onset, its kind, and the figures on either side."""
