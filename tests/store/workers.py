from henka.formats.alarms import decode_alarm
from henka.ingest.appends import Appends
from henka.ingest.bulk import write_all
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

    async def post_all(self, posts):
        return await post_all(self, posts)

    async def model(self, name):
        return (await self.current(name)).detector.model()

    async def configure(self, *amendment):
        return StreamView(**(await self.apply(Amendment(*amendment))).stream)


async def post_all(writer, posts):
    """Posts as one request to many streams would. Gives each one's accepted rows, or its error."""
    appends = Appends.joined(each.appends() for each in posts)
    outcomes = (await write_all(writer, appends, posts.__getitem__)).outcomes
    return [
        getattr(outcomes[i], "accepted", outcomes[i]) if i in outcomes else len(post.batch.rows)
        for i, post in enumerate(posts)
    ]


async def published(store):
    return [decode_alarm(body).model_dump(mode="json") for body in await feed_bodies(store)]
