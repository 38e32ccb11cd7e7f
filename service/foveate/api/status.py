"""/models, /healthz, /readyz and /metrics."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from foveate.api.exchange import Exchange
from foveate.api.schemas import ModelInfo, ModelList, TrialInfo
from foveate.backends.base import usual_decoder
from foveate.channel.status import ModelStatus, VersionStatus, WorkerStatus
from foveate.lifecycle.registry import ModelRegistry

router = APIRouter(tags=["status"])


@router.get("/models")
async def models(request: Request) -> ModelList:
    """Each model's state, and what it runs on. Empty while no worker is up."""
    registry = Exchange.of(request).service.registry
    statuses = sorted(registry.statuses.items())
    return ModelList(models=[_describe(registry, status) for _, status in statuses])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """200 while the service is alive."""
    return {"status": "alive"}


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """200 once each model of the start has loaded or failed, and no default has failed."""
    Exchange.of(request).service.registry.check_ready()
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """Prometheus text, summed over all processes. With API keys, labels and scores need one."""
    exchange = Exchange.of(request)
    trusted = exchange.service.accepts(exchange.headers.get(b"authorization", b""))
    text = await asyncio.to_thread(exchange.service.metrics.render, answers=trusted)
    return Response(text, media_type="text/plain; version=0.0.4")


def _describe(registry: ModelRegistry, model: ModelStatus) -> ModelInfo:
    """Makes the one entry for a name, which describes its default version."""
    workers = [link.status for link in registry.links if link.status]
    decoders = [worker.decoders for worker in workers if worker.decoders is not None]
    fallbacks = {part: why for worker in workers for part, why in worker.fallbacks.items()}
    facts: dict[str, Any] = dict.fromkeys(["input", "classes", "precision", "instance_norm"])
    facts |= {"runtime": workers[0].runtime, "fallbacks": fallbacks}
    if model.versions:
        facts |= _describe_version(model.versions[0], decoders[0])
        facts["fallbacks"] = fallbacks | model.versions[0].fallbacks
    default_for = [task for task, name in registry.defaults.items() if name == model.name]
    return ModelInfo(
        **model.model_dump(include={"name", "tasks", "state", "detail"}),
        **facts,
        task=next(iter(model.tasks), None),
        default=bool(default_for),
        default_for=default_for,
        versions=registry.versions(model.name),
        trial=_describe_trial(model, workers),
        decoder=", ".join(sorted(set(map(usual_decoder, decoders)))),
        devices=[worker.device for worker in workers],
    )


def _describe_version(version: VersionStatus, decoders: list[str]) -> dict[str, Any]:
    signature = version.manifest.signature(version.labels)
    outputs: list[dict[str, Any]] = [
        {
            "name": name,
            "task": head.name,
            "classes": len(head.labels) or None,
            "activation": getattr(head, "activation", None),
        }
        for name, head in signature.heads.items()
    ]
    return version.model_dump(include={"precision", "instance_norm", "runtime", "batch_sizes"}) | {
        "input": signature.input,
        "version": version.key.version,
        "digest": version.key.digest,
        "classes": outputs[0]["classes"],
        "activation": outputs[0]["activation"],
        "outputs": outputs,
        "decoders": decoders,
    }


def _describe_trial(model: ModelStatus, workers: list[WorkerStatus]) -> TrialInfo | None:
    if not model.trial:
        return None
    statuses = [worker.models.get(model.name) for worker in workers]
    trials = [status.trial for status in statuses if status and status.trial]
    count = sum(trial.comparisons for trial in trials)
    return TrialInfo(
        **model.trial.model_dump(include={"version", "kind", "percent"}),
        comparisons=count,
        agreement=sum(trial.agreements for trial in trials) / count if count else None,
    )
