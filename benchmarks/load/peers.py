"""What Henka's server is measured against."""

import os
import pickle

from fastapi import FastAPI
from pydantic import BaseModel
from redis.asyncio import Redis
from river.drift import ADWIN

app = FastAPI()
redis = Redis.from_url(os.environ["PEER_REDIS"])


class Observation(BaseModel):
    value: float
    timestamp: float | None = None


class Reply(BaseModel):
    alarm: bool


@app.get("/readyz")
async def ready() -> None:
    pass


@app.post("/parse/{name}/observations")
async def only_parse(name: str, observation: Observation) -> Reply:
    return Reply(alarm=False)


@app.post("/adwin/{name}/observations")
async def home_made(name: str, observation: Observation) -> Reply:
    """The usual first attempt. Unlike Henka, it loses updates when two requests race."""
    saved = await redis.get(name)
    detector = pickle.loads(saved) if saved else ADWIN()
    detector.update(observation.value)
    await redis.set(name, pickle.dumps(detector))
    return Reply(alarm=detector.drift_detected)
