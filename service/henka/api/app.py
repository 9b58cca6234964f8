"""Assembles the FastAPI application."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from pydantic.json_schema import models_json_schema

from henka import __version__
from henka.api.admission import Admission
from henka.api.bodies import ManyObservations, Observations, StreamChange
from henka.api.guard import Guard, is_open
from henka.api.incident_bodies import NewMarker, NewSilence
from henka.api.kernels import compile_server
from henka.api.metrics import CountRequests
from henka.api.options import Options
from henka.api.problems import Problem, answer_errors_as_problems, error_responses
from henka.api.routes import (
    alarms,
    charts,
    collectors,
    incidents,
    observations,
    operations,
    page,
    replays,
    streams,
)
from henka.api.services import Services
from henka.delivery.upkeep import upkeep
from henka.store.location import opened, store_at


def create_app(options: Options) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Services]]:
        compile_server()
        async with opened(store := store_at(options.store, options.wait_for_replica)):
            services = Services(options, store)
            await services.register()
            with closing(services):
                async with upkeep(services.periodic_jobs()):
                    gc.freeze()  # otherwise each full collection would scan every imported module
                    yield {"services": services}
                    await services.writer.peers.leave()

    app = FastAPIOffline(
        title="Henka",
        version=__version__,
        summary="Says when a stream of numbers changed, since when, and what changed.",
        lifespan=lifespan,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.router.routes.append(observations.FAST_ROUTE)
    for routes in (
        observations,
        charts,
        collectors,
        streams,
        replays,
        alarms,
        incidents,
        operations,
        page,
    ):
        app.include_router(routes.router)
    answer_errors_as_problems(app)
    app.add_middleware(Admission, subscribers=options.max_subscribers)
    app.add_middleware(Guard, options=options)
    app.add_middleware(CountRequests)
    _add_schemas(app)
    return app


def _add_schemas(app: FastAPI) -> None:
    """Add to the OpenAPI document what FastAPI cannot infer.

    That is the bodies that routes parse themselves, and the middleware's authentication and errors.
    """
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        models = Observations, ManyObservations, StreamChange, NewMarker, NewSilence, Problem
        _, found = models_json_schema(
            [(model, "validation") for model in models],
            ref_template="#/components/schemas/{model}",
        )
        document = generate()
        document["components"]["schemas"].update(found["$defs"])
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        refusals = {str(status): each for status, each in error_responses(401, 403, 503).items()}
        for path, methods in document["paths"].items():
            for operation in () if is_open(path) else methods.values():
                operation["security"] = [{"token": []}, {}]
                operation["responses"].update(refusals)
        return document

    app.openapi = openapi  # type: ignore[method-assign]
