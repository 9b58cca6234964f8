import json

from henka.streams.bulk import apply_all
from henka.streams.head import StreamView
from henka.streams.ingest import Ingest
from henka.streams.limits import Limits
from henka.streams.posts import Amendment, Post
from tests.store.commits import feed_bodies


class Worker(Ingest):
    def __init__(self, store, **limits):
        super().__init__(store, Limits(**limits))

    async def observe(self, *post):
        return await self.apply(Post(*post))

    async def apply_all(self, intakes):
        return await apply_all(self, intakes)

    async def configure(self, *amendment):
        return StreamView(**(await self.apply(Amendment(*amendment))).stream)


async def published(store):
    return [json.loads(body) for body in await feed_bodies(store)]
