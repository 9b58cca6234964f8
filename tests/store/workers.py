from henka.formats.alarms import decode_alarm
from henka.ingest.bulk import apply_all
from henka.ingest.limits import Limits
from henka.ingest.posts import Amendment, Post
from henka.ingest.writer import Writer
from henka.schema.streams import StreamView
from tests.store.commits import feed_bodies


class Worker(Writer):
    def __init__(self, store, **limits):
        super().__init__(store, Limits(**limits))

    async def observe(self, *post):
        return await self.apply(Post(*post))

    async def apply_all(self, intakes):
        return await apply_all(self, intakes)

    async def configure(self, *amendment):
        return StreamView(**(await self.apply(Amendment(*amendment))).stream)


async def published(store):
    return [decode_alarm(body).model_dump(mode="json") for body in await feed_bodies(store)]
