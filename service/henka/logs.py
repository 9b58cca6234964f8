"""Sets up logging for the command line and the server's workers. The library leaves it alone."""

import logging


def log_to_stderr() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("henka").setLevel(logging.INFO)
