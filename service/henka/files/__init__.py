"""Reads CSV, TSV and JSON files into observations. pandas splits the text and parses dates."""
