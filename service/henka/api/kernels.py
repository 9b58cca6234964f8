"""Compiles the machine code that only a server needs, beside the detector's."""

from functools import cache

from henka.collectors.remote_write import scanned
from henka.detection.warm_up import compile_kernels
from henka.ingest.pool import compile_pool
from henka.schema.observations import unpack_rows
from henka.series.decoded import Layout
from henka.series.histograms import statistics_of


@cache
def compile_server() -> None:
    compile_kernels()
    compile_pool()
    scanned(b"\0", is_v2=True).decoded()  # Snappy's empty message
    statistics_of(unpack_rows(2), unpack_rows(2), Layout())
