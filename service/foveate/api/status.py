"""/models, /healthz, /readyz and /metrics."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from foveate.api.exchange import Exchange
from foveate.api.schemas import ModelInfo, ModelList
from foveate.channel.messages import ModelStatus
from foveate.serving.registry import ModelRegistry
from foveate.tasks import TASKS

router = APIRouter(tags=["status"])


@router.get("/models")
async def models(request: Request) -> ModelList:
    """Each model's state, and what it runs on. Empty while no worker is up."""
    registry = Exchange.of(request).service.registry
    statuses = sorted(registry.statuses.items())
    return ModelList(models=[_describe(registry, status) for _, status in statuses])


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """200 while the service is alive."""
    return {"status": "alive"}


@router.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """200 once the default model has passed its check, else 503 with the reason."""
    Exchange.of(request).service.registry.pick(None, None)
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """Prometheus text, summed over all processes."""
    text = await asyncio.to_thread(Exchange.of(request).service.metrics.render)
    return Response(text, media_type="text/plain; version=0.0.4")


def _describe(registry: ModelRegistry, model: ModelStatus) -> ModelInfo:
    """One entry for a name, which describes its default version."""
    workers = [link.status for link in registry.links if link.status]
    fallbacks = {part: why for worker in workers for part, why in worker.fallbacks.items()}
    facts: dict[str, Any] = dict.fromkeys(["input", "classes", "precision", "instance_norm"])
    facts |= {"runtime": workers[0].runtime, "fallbacks": fallbacks}
    if model.versions:
        version = model.versions[0]
        task = TASKS[version.task](version.input, version.output, version.labels)
        facts |= version.model_dump(
            include={"input", "precision", "instance_norm", "runtime", "batch_sizes"}
        ) | {
            "version": version.key.version,
            "versions": registry.versions(model.name),
            "classes": len(version.labels) or None,
            "activation": getattr(task, "activation", None),
            "decoders": [decoder.name for decoder in version.decoders],
            "fallbacks": fallbacks | version.fallbacks,
        }
    return ModelInfo(
        **model.model_dump(include={"name", "task", "state", "detail"}),
        **facts,
        default=model.name == registry.default(model.task),
        decoder=", ".join(sorted({worker.decoder for worker in workers} - {""})),
        devices=[worker.device for worker in workers],
    )
