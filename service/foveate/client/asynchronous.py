"""The client for asyncio, which the blocking one also runs on."""

import asyncio
import os
from collections.abc import AsyncGenerator, Collection
from functools import partial
from typing import Literal, Self, TypedDict, Unpack
from urllib.parse import quote, unquote

from foveate.client.address import Address
from foveate.client.backlog import Pictures
from foveate.client.batches import Batcher
from foveate.client.connection import Connection, Query
from foveate.client.reading import Loaded, load
from foveate.client.replies import (
    Analysis,
    AnyReply,
    Classification,
    Embedding,
    Labels,
    Model,
    ModelList,
    StyledPicture,
)
from foveate.client.streams import Outcome, each_alone, in_order
from foveate.images.sources import Picture, box_of, hold

PictureFormat = Literal["jpeg", "png", "webp"]
Threshold = float | Literal["model"]
Edges = Collection[float]
"""A box is left, top, right and bottom, in pixels of the upright picture."""

DEFAULT_URL = "http://localhost:8000"
TIMEOUT = 20 * 60  # a model's first build can take this long
_STYLES_IN_FLIGHT = 4


class ModelChoice(TypedDict, total=False):
    model: str | None
    version: str | int | None


class EmbedOptions(ModelChoice, total=False):
    box: Edges | None
    output: str | None
    bits: int | None


class ClassifyOptions(EmbedOptions, total=False):
    top_k: int | None
    threshold: Threshold | None


class StylizeOptions(ModelChoice, total=False):
    format: PictureFormat
    max_side: int | None
    bits: int | None


class AnalyzeOptions(TypedDict, total=False):
    models: str | Collection[str]
    boxes: Collection[Edges] | None
    top_k: int | None
    threshold: Threshold | None
    bits: int | None


class AsyncClient:
    """Calls a service from asyncio. Use it with `async with`, or await `close`.

    `api_key` is FOVEATE_API_KEY by default. `timeout` is the seconds that one picture may take,
    with all the waiting that a busy service asks for. `tls_ca` is a PEM file of the authorities
    to trust in place of the system's, and FOVEATE_TLS_CA by default.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float = TIMEOUT,
        tls_ca: str | os.PathLike[str] | None = None,
    ) -> None:
        api_key = os.environ.get("FOVEATE_API_KEY") if api_key is None else api_key
        tls_ca = os.environ.get("FOVEATE_TLS_CA") if tls_ca is None else tls_ca
        self._connection = Connection(Address(url, api_key, tls_ca), timeout)
        self.url = self._connection.url

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.close()

    async def models(self) -> list[Model]:
        """Lists the service's models, ready or not."""
        return (await self._connection.get("/models", {})).parse(ModelList).models

    async def labels(
        self, model: str, *, version: str | int | None = None, output: str | None = None
    ) -> Labels:
        """Lists a classifier's labels, in the order of its scores."""
        route, query = (
            f"/models/{quote(model, safe='')}/labels",
            {"version": version, "output": output},
        )
        return (await self._connection.get(route, query)).reply(Labels)

    async def classify(
        self,
        picture: Picture,
        *,
        model: str | None = None,
        version: str | int | None = None,
        top_k: int | None = None,
        threshold: Threshold | None = None,
        box: Edges | None = None,
        output: str | None = None,
        bits: int | None = None,
    ) -> Classification:
        """Gives the `top_k` best labels that score at least `threshold`, or else the best five."""
        query = {"model": model, "version": version, "top_k": top_k, "threshold": threshold}
        query |= {"box": _written(box), "output": output, "bits": bits}
        return await self._row("/classify", Classification, query, await _loaded(picture))

    async def embed(
        self,
        picture: Picture,
        *,
        model: str | None = None,
        version: str | int | None = None,
        box: Edges | None = None,
        output: str | None = None,
        bits: int | None = None,
    ) -> Embedding:
        """Gives the picture as a vector."""
        query = {"model": model, "version": version}
        query |= {"box": _written(box), "output": output, "bits": bits}
        return await self._row("/embed", Embedding, query, await _loaded(picture))

    async def analyze(
        self,
        picture: Picture,
        *,
        models: str | Collection[str] = (),
        boxes: Collection[Edges] | None = None,
        top_k: int | None = None,
        threshold: Threshold | None = None,
        bits: int | None = None,
    ) -> Analysis:
        """Gives every output of each of `models` (NAME or NAME:VERSION) for each of `boxes`.

        With no `boxes` it is of the whole picture, and with an empty list it has no results.
        """
        query: dict[str, object] = {
            "model": _listed(models),
            "box": _all_written(boxes),
            "bits": bits,
        }
        query |= {"top_k": top_k, "threshold": threshold}
        return await self._analyze(query, await _loaded(picture))

    async def stylize(
        self,
        picture: Picture,
        *,
        model: str | None = None,
        version: str | int | None = None,
        format: PictureFormat = "jpeg",
        max_side: int | None = None,
        bits: int | None = None,
    ) -> StyledPicture:
        """Paints the picture in a style, upright and at its own size up to `max_side`."""
        query = {"model": model, "version": version, "format": format, "max_side": max_side}
        return await self._stylize(query | {"bits": bits}, await _loaded(picture))

    def classify_many(
        self,
        pictures: Pictures,
        *,
        in_flight: int | None = None,
        **options: Unpack[ClassifyOptions],
    ) -> AsyncGenerator[Outcome[Classification]]:
        """Runs `classify` for each picture, in order. A bad picture fails alone."""
        return self._rows("/classify", Classification, options, pictures, in_flight)

    def embed_many(
        self, pictures: Pictures, *, in_flight: int | None = None, **options: Unpack[EmbedOptions]
    ) -> AsyncGenerator[Outcome[Embedding]]:
        """Runs `embed` for each picture, in order. A bad picture fails alone."""
        return self._rows("/embed", Embedding, options, pictures, in_flight)

    def stylize_many(
        self, pictures: Pictures, *, in_flight: int | None = None, **options: Unpack[StylizeOptions]
    ) -> AsyncGenerator[Outcome[StyledPicture]]:
        """Runs `stylize` for each picture, in order. A bad picture fails alone."""
        ask = partial(each_alone, partial(self._stylize, options))
        return in_order(ask, pictures, in_flight, _STYLES_IN_FLIGHT)

    def analyze_many(
        self, pictures: Pictures, *, in_flight: int | None = None, **options: Unpack[AnalyzeOptions]
    ) -> AsyncGenerator[Outcome[Analysis]]:
        """Runs `analyze` for each picture, in order. A bad picture fails alone."""
        query: dict[str, object] = {**options, "model": _listed(options.get("models", ()))}
        query |= {"box": _all_written(options.get("boxes")), "models": None, "boxes": None}
        ask_alone = partial(self._analyze, query)
        if query["box"] == []:  # no request is made
            return in_order(partial(each_alone, ask_alone), pictures, in_flight)
        batcher = Batcher(self._connection, "/analyze", query, Analysis, ask_alone)
        return in_order(batcher.ask, pictures, in_flight)

    async def _row(
        self, route: str, shape: type[AnyReply], query: Query, picture: Loaded
    ) -> AnyReply:
        return (await self._connection.post(route, query, picture)).reply(shape)

    def _rows(
        self,
        route: str,
        shape: type[AnyReply],
        options: EmbedOptions,
        pictures: Pictures,
        in_flight: int | None,
    ) -> AsyncGenerator[Outcome[AnyReply]]:
        query = {**options, "box": _written(options.get("box"))}
        ask_alone = partial(self._row, route, shape, query)
        batcher = Batcher(self._connection, route, query, shape, ask_alone)
        return in_order(batcher.ask, pictures, in_flight)

    async def _analyze(self, query: Query, picture: Loaded) -> Analysis:
        if query["box"] == []:  # as when a detector found nothing
            return Analysis(results=[])
        return (await self._connection.post("/analyze", query, picture)).parse(Analysis)

    async def _stylize(self, query: Query, picture: Loaded) -> StyledPicture:
        response = await self._connection.post("/stylize", query, picture)
        model, version = map(response.headers.get, ["X-Model", "X-Model-Version"])
        if not model or not version:
            raise response.foreign()
        return StyledPicture(model=unquote(model), version=version, data=response.body)


async def _loaded(picture: Picture) -> Loaded:
    if isinstance(picture, bytes):
        return picture
    return await asyncio.to_thread(lambda: load(hold(picture)))


def _written(box: Edges | None) -> str | None:
    return None if box is None else ",".join(map(str, box_of(box)))


def _all_written(boxes: Collection[Edges] | None) -> list[str | None] | None:
    return None if boxes is None else list(map(_written, boxes))


def _listed(models: str | Collection[str]) -> list[str]:
    return [models] if isinstance(models, str) else list(models)
