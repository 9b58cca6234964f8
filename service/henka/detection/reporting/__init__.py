"""Turns findings into alarms and revisions, and decides which of them are published."""
