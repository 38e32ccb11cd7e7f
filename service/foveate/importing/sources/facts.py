"""Facts about a model, each with its origin."""

from enum import IntEnum
from typing import Any, NamedTuple


class Origin(IntEnum):
    """Where a fact came from. The higher origin wins, and among equals the first."""

    OPEN = 0
    ASSUMED = 1
    """The usual answer. Without --assume it only stands in, until the question is asked."""
    MEASURED = 2
    IMPLIED = 3
    """What the source's own library does where the source says nothing."""
    INHERITED = 4
    STATED = 5
    FLAG = 6


class _Fact(NamedTuple):
    value: Any = None
    origin: Origin = Origin.OPEN
    reason: str = ""


class Facts:
    def __init__(self) -> None:
        self._facts: dict[str, _Fact] = {}

    def __getitem__(self, key: str) -> Any:
        """Gives the fact, or None while it is unknown."""
        return self._facts.get(key, _Fact()).value

    def origin(self, *keys: str) -> Origin:
        """Gives the highest origin that any of these facts has."""
        return max(self._facts.get(key, _Fact()).origin for key in keys)

    def flag(self, key: str) -> Any:
        return self[key] if self.origin(key) == Origin.FLAG else None

    def learn(self, origin: Origin, reason: str, /, **values: Any) -> None:
        """Takes each value whose origin beats the known one. Only one with a reason is shown."""
        for key, value in values.items():
            if value is not None and origin > self.origin(key):
                self._facts[key] = _Fact(value, origin, reason)

    def state(self, reason: str, /, **values: Any) -> None:
        self.learn(Origin.STATED, reason, **values)

    def forget(self, *keys: str) -> None:
        for key in keys:
            self._facts.pop(key, None)

    def lines(self) -> list[str]:
        """Gives a line for each reason, with all the facts that are known for that reason."""
        by_reason: dict[str, list[str]] = {}
        for key, fact in self._facts.items():
            if fact.reason:
                by_reason.setdefault(fact.reason, []).append(show(key, fact.value))
        return [f"{', '.join(shown)}: {reason}" for reason, shown in by_reason.items()]


def show(key: str, value: Any) -> str:
    if key == "labels":
        first, *others = value
        return f"{len(value)} labels ({first} ... {others[-1]})" if others else f"1 label ({first})"
    if key == "thresholds":
        return f"thresholds from {min(value):g} to {max(value):g}" if value else "no thresholds"
    if key == "embedding":
        return f"embeddings of {value} numbers"
    if key == "zero_shot":
        return "zero-shot"
    if key == "prompt":
        return f'prompt "{value}"'
    return f"{key} {_plain(value)}"


def of_head(head: str, text: str) -> str:
    """Puts the head's name before the text. A model's only output has no name."""
    return f"{head}: {text}" if head else text


def _plain(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_plain, value))})"
    return f"{value:g}" if isinstance(value, float) else str(value)
