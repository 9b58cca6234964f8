"""Talking to a Henka server."""
