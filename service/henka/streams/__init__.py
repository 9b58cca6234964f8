"""A stream as a store holds it: its head, its retained observations and its detector."""
