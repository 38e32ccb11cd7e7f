"""What the loop tells about its work."""

from collections import Counter

from foveate.core.batches import RunBatch
from foveate.core.models import LoadedModel
from foveate.core.outputs import Answered


class Observer:
    """Ignores everything. A worker's subclass turns it into metrics."""

    def decoded(self, decoder: str, pictures: int) -> None:
        """A decoder has done that many pictures."""

    def ran(self, batch: RunBatch, answered: list[Answered]) -> None:
        """A batch has given clients their results."""

    def compared(self, shadow: LoadedModel, agreements: list[bool]) -> None:
        """A shadow has agreed or disagreed on each view of a batch."""

    def shadow_failed(self, shadow: LoadedModel) -> None:
        """A shadow's batch has failed, which no client sees."""

    def waiting(self, views: Counter[LoadedModel]) -> None:
        """That many views wait for each model. The loop tells this several times a second."""
