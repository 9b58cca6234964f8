"""Engines drive the kernels over a stream and return findings. They write no alarms."""
