"""Compiles the machine code that only a server needs, beside the detector's."""

from henka.api.protocols.write_bodies import decode_series
from henka.detection.warm_up import compile_kernels
from henka.ingest.pool import compile_pool


def compile_server() -> None:
    compile_kernels()
    compile_pool()
    decode_series(b"\0")  # Snappy's empty message
