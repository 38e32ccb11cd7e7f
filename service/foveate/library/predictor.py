"""The library's one public class."""

import threading
import weakref
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import Any, Literal, Self, TypedDict, Unpack

from pydantic import ConfigDict, Field, PositiveInt, ValidationError

from foveate.errors import BadParameter, explain
from foveate.library import ray_data
from foveate.library.choosing import default_model, stored_model
from foveate.library.columns import Columns, columns_of
from foveate.library.pictures import Edges, Picture
from foveate.library.pipeline import Result
from foveate.library.session import Session
from foveate.settings import Settings
from foveate.tasks.base import RowTask, Selection
from foveate.tasks.classify import Classify, Ranking


class Options(TypedDict, total=False):
    top_k: int | None
    threshold: float | Literal["model"] | None
    output: str | None
    bits: int | None
    max_side: int | None


class _Options(Ranking):
    model_config = ConfigDict(extra="forbid")

    output: str | None = Field(None, min_length=1)
    bits: int | None = Field(None, ge=1, le=16)
    max_side: PositiveInt | None = None


class Predictor:
    """Runs a stored model in this process, with the service's decoders, limits and answers.

    `model` is NAME or NAME:VERSION, or None for the default classifier. `settings` are those of
    `foveate serve`, such as `models="./models"` or `device="cpu"`. Threads may share one.
    """

    def __init__(self, model: str | None = None, **settings: Any) -> None:
        self._on_ray = (resources := ray_data.given_resources()) is not None
        within = {} if resources is None else ray_data.keep_within(resources)
        chosen = Settings(**{"api_keys": []} | within | settings)
        name = default_model(chosen, "classify") if model is None else model
        self._session = session = Session(stored_model(chosen, name), chosen)
        self.model, self.version = session.stored.name, session.stored.version
        self.device, self.fallbacks = session.device, session.fallbacks
        # The collector may run on one of the session's own threads, which can't wait for itself.
        weakref.finalize(self, threading.Thread(target=session.close).start).atexit = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the model. This also happens when it is collected, and when Python exits."""
        self._session.close()

    def predict(
        self,
        pictures: Iterable[Picture],
        *,
        boxes: Iterable[Edges] | None = None,
        **options: Unpack[Options],
    ) -> Columns:
        """Gives a dict of NumPy columns, with a row for each picture. A bad picture fails alone."""
        selections, batches = self._results(pictures, boxes, options)
        with closing(batches):
            return columns_of([*chain.from_iterable(batches)], self._session.stored, selections)

    def stream(
        self,
        pictures: Iterable[Picture],
        *,
        boxes: Iterable[Edges] | None = None,
        **options: Unpack[Options],
    ) -> Generator[Columns]:
        """Gives what `predict` does in parts, in order, and reads only a little way ahead."""
        selections, batches = self._results(pictures, boxes, options)
        with closing(batches):
            for results in batches:
                yield columns_of(results, self._session.stored, selections)

    def __call__(
        self,
        batch: Mapping[str, Any],
        *,
        column: str,
        box_column: str | None = None,
        prefix: str = "",
        **options: Unpack[Options],
    ) -> dict[str, Any]:
        """Takes a dict of columns, as from Ray Data, and gives it back with the results added.

        `column` holds the pictures. It is left out, unless it holds paths, which name the rows.
        """
        for name in {column, box_column or column}.difference(batch):
            raise BadParameter(f"There is no column {name!r}. The columns are: {', '.join(batch)}.")
        pictures = [_picture_in(cell) for cell in batch[column]]
        are_paths = any(isinstance(cell, str) for cell in batch[column])
        kept = {name: batch[name] for name in batch if name != column or are_paths}
        own = columns_of([], self._session.stored, self._checked(options)[1])
        if clashes := [repr(prefix + name) for name in own if prefix + name in kept]:
            raise BadParameter(
                f"The results would overwrite the column {' and '.join(clashes)}. "
                'Pass a prefix for their names, such as prefix="predicted_".'
            )
        added = self.predict(pictures, boxes=batch[box_column] if box_column else None, **options)
        typed = ray_data.typed(added) if self._on_ray else added
        return kept | {prefix + name: values for name, values in typed.items()}

    def _results(
        self, pictures: Iterable[Picture], boxes: Iterable[Edges] | None, options: Options
    ) -> tuple[Sequence[Selection], Generator[list[Result]]]:
        asked, selections = self._checked(options)
        batches = self._session.results(pictures, selections, boxes, asked.bits, asked.max_side)
        return selections, batches

    def _checked(self, options: Options) -> tuple[_Options, tuple[Selection, ...]]:
        """With no `output`, a model answers with its one output for each task that it has."""
        try:
            asked = _Options.model_validate(options)
        except ValidationError as error:
            raise BadParameter(explain(error.errors())) from None
        signature = self._session.stored.signature
        named = signature.heads.get(asked.output or "")
        tasks = [named.name] if named else signature.tasks
        names = [signature.head_for(task, asked.output) for task in tasks]
        heads = {name: signature.heads[name] for name in names}
        ranks = any(isinstance(head, Classify) for head in heads.values())
        for option, suits in (
            ("top_k", ranks),
            ("threshold", ranks),
            ("max_side", signature.is_style),
        ):
            if options.get(option) is not None and not suits:
                raise BadParameter(f"{option}: it means nothing for a model to {tasks[0]}.")
        return asked, tuple(
            head.selection(name, asked) if isinstance(head, RowTask) else Selection(name)
            for name, head in heads.items()
        )


def _picture_in(cell: Any) -> Any:
    """Hugging Face's data sets keep a picture as a struct, which has its bytes or else its path."""
    if not isinstance(cell, Mapping):
        return cell
    if not {"bytes", "path"} & {*cell}:
        raise TypeError(f"A picture's struct has `bytes` or `path`, not {', '.join(cell)}.")
    return cell.get("bytes") or cell.get("path")
