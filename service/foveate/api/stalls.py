"""Tells a client that has stopped reading its replies from one that reads them slowly."""

CHECKS_PER_TIMEOUT = 8
"""A waiting reply's progress is checked this many times in each `request_timeout`."""


class ReadProgress:
    """Follows a count of bytes that changes whenever the client reads."""

    def __init__(self, min_bytes: int = 1) -> None:
        self._min_bytes = min_bytes
        self._last_count: int | None = None
        self._idle_checks = 0

    def has_stalled(self, count: int) -> bool:
        """Call this at each check. A change of less than `min_bytes` does not count as reading."""
        if self._last_count is None or abs(count - self._last_count) >= self._min_bytes:
            self._last_count, self._idle_checks = count, 0
        else:
            self._idle_checks += 1
        return self._idle_checks >= CHECKS_PER_TIMEOUT
