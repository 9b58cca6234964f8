"""Henka's mathematics: arrays in, arrays out."""
