"""Divides a table, from a file or a DataFrame, into the series that it holds."""
