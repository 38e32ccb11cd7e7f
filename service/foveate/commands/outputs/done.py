"""The files that an output names already, however their folders are spelt."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable


class Done:
    """Each result stands for one mention of a file, so a file that was named twice has two.

    Two spellings of a folder match if they lead to the same place. They also match if they are the
    same text, so that a job goes on after its files have moved. `key` gives the form in which the
    output's format compares names.
    """

    def __init__(self, key: Callable[[str], str]) -> None:
        self._key = key
        self._names: dict[tuple[str, str], Counter[str]] = {}
        """The files' own names, by the working folder and the folder as it was written."""
        self._by_spelling: defaultdict[str, list[Counter[str]]] = defaultdict(list)
        self._last: tuple[str | None, list[Counter[str]]] = None, []

    def add(self, file: str, working_folder: str) -> None:
        folder, name = os.path.split(file)
        if (names := self._names.get((working_folder, folder))) is None:
            names = self._names[working_folder, folder] = Counter()
            for spelling in self._spellings(folder, working_folder):
                self._by_spelling[spelling].append(names)
        names[self._key(name)] += 1

    def take(self, file: str) -> bool:
        """Says whether a result for this file is left, and uses it up."""
        if not self._names:
            return False
        folder, name = os.path.split(file)
        if folder != self._last[0]:
            found = (self._by_spelling.get(each, []) for each in self._spellings(folder, ""))
            self._last = folder, [names for each in found for names in each]
        key = self._key(name)
        for names in self._last[1]:
            if names[key]:
                names[key] -= 1
                return True
        return False

    def _spellings(self, folder: str, working_folder: str) -> list[str]:
        real = os.path.realpath(os.path.join(working_folder, folder))  # noqa: PTH118
        return [self._key(folder), self._key(real)]
