"""Hands out ranges of an arena, which is a block of memory that processes share."""

import bisect

ALIGNMENT = 64


def aligned(size: int) -> int:
    return size + -size % ALIGNMENT


class Allocator:
    """Takes the lowest gap that fits, so that a lightly used arena touches few pages."""

    def __init__(self, size: int) -> None:
        self._gaps = [(0, size)]  # sorted, and never adjacent
        self._ends: dict[int, int] = {}

    def allocate(self, size: int) -> int | None:
        size = aligned(size)
        for index, (start, end) in enumerate(self._gaps):
            if end - start >= size:
                self._gaps[index : index + 1] = [(start + size, end)] if end > start + size else []
                self._ends[start] = start + size
                return start
        return None

    def split(self, start: int, size: int) -> None:
        """Makes two ranges of one, the first of that size. Each is then freed on its own."""
        self._ends[start + size], self._ends[start] = self._ends[start], start + size

    def free(self, start: int) -> None:
        end = self._ends.pop(start)
        first = last = bisect.bisect(self._gaps, (start, end))
        if last < len(self._gaps) and self._gaps[last][0] == end:
            end = self._gaps[last][1]
            last += 1
        if first and self._gaps[first - 1][1] == start:
            first -= 1
            start = self._gaps[first][0]
        self._gaps[first:last] = [(start, end)]
