"""/models/NAME/labels."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from foveate.api import schemas
from foveate.api.exchange import Exchange, Reply
from foveate.tasks.classify import Activation, Classify

router = APIRouter(tags=["status"])


class LabelsQuery(BaseModel):
    version: str = Field("", description="Left out, the model's default version.")
    output: str = Field("", description="Which head's labels, if the model has several.")


class Labels(schemas.Answered):
    output: str
    labels: list[str] = Field(description="A prediction's `index` is its place in this list.")
    activation: Activation
    thresholds: list[float] | None = Field(description="One for each label, if the model has any.")


@router.get("/models/{name}/labels", response_model=Labels)
async def labels(request: Request, name: str, query: Annotated[LabelsQuery, Query()]) -> Response:
    """A classifier's labels, in the order of its scores."""
    model = Exchange.of(request).service.registry.find(name, "classify", query.version)
    head = model.signature.heads[output := model.signature.head_for("classify", query.output)]
    assert isinstance(head, Classify)
    reply = Labels(
        model=model.name,
        version=model.version,
        output=output,
        labels=list(head.labels),
        activation=head.activation,
        thresholds=head.output.thresholds,
    )
    return Reply(reply.model_dump_json().encode(), (b"x-model-digest", model.key.digest.encode()))
