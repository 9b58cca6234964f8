"""Runs the application in one or several worker processes."""

import asyncio
import logging
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from pydantic import TypeAdapter

from henka.api.kernels import compile_server
from henka.api.options import OPTIONS_VARIABLE, Options
from henka.api.tuning import allow_many_sockets, tune_worker
from henka.logs import log_to_stderr
from henka.store.backup import refuse_if_half_imported
from henka.store.location import opened, store_at

log = logging.getLogger(__name__)

DRAIN_SECONDS = 10  # how long a shutdown waits for requests in progress
# Longer than proxies keep an idle connection, so that the server does not close one that a proxy is
# about to reuse.
KEEP_ALIVE_SECONDS = 75
_OPTIONS = TypeAdapter(Options)


def serve(options: Options) -> None:
    """Serve until stopped. Raise `StoreError` if the store cannot be used."""
    # uvicorn raises the signal again once it has drained, which would skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="henka-") as folder:
        if options.demo:
            options = replace(options, store=str(Path(folder, "demo.sqlite")), workers=1)
        asyncio.run(_check_store(options))
        allow_many_sockets()
        compile_server()  # once, so that the workers need not each compile
        log.info("Page: %s", options.url)
        # prometheus_client reads this on import, which is why only `worker_app` imports the app.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        os.environ[OPTIONS_VARIABLE] = _OPTIONS.dump_json(options).decode()
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            host=options.host,
            port=options.port,
            workers=options.workers,
            ssl_certfile=options.tls_cert,
            ssl_keyfile=options.tls_key,
            http="henka.api.connections:Connection",
            access_log=False,
            proxy_headers=False,
            ws_max_size=4096,  # subscribers have no need to send anything
            ws_per_message_deflate=False,  # it would compress each event once for each subscriber
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            timeout_worker_healthcheck=10,  # a death during a check goes unnoticed this long
        )


def worker_app() -> FastAPI:
    """Set up a worker process, and create its application. uvicorn calls this in each worker."""
    from henka.api.app import create_app  # noqa: PLC0415

    if parent := multiprocessing.parent_process():

        def stop_with_parent() -> None:
            parent.join()
            signal.raise_signal(signal.SIGTERM)

        threading.Thread(target=stop_with_parent, daemon=True).start()
    tune_worker()
    log_to_stderr()  # a worker process does not pass through the command line's set-up
    # uvicorn logs each WebSocket's query string, where a client may have put a token by mistake.
    logging.getLogger("uvicorn.error").addFilter(_is_not_about_a_socket)
    return create_app(_OPTIONS.validate_json(os.environ[OPTIONS_VARIABLE]))


def _is_not_about_a_socket(record: logging.LogRecord) -> bool:
    return '"WebSocket ' not in str(record.msg) and not str(record.msg).startswith("connection ")


async def _check_store(options: Options) -> None:
    store = store_at(options.store)
    log.info("Store: %s", store)
    async with opened(store) as warnings:
        await refuse_if_half_imported(store)
        for warning in warnings:
            log.warning("%s", warning)
