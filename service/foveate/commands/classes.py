"""Finds the model's label that a class's name means."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

_SYNSET = re.compile(r"n\d{8} ")


class NoMatch(Exception):
    """The message says why a name matches no label."""


class Labels:
    """A model's labels, by index. Classes that share a label count as one."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._whole: dict[str, set[str]] = defaultdict(set)
        self._synonyms: dict[str, set[str]] = defaultdict(set)
        for label in labels:
            self._whole[plain_name(label)].add(label)
            for synonym in _without_synset(plain_name(label)).split(","):
                self._synonyms[synonym.strip()].add(label)
            if synset := _SYNSET.match(plain_name(label)):
                self._synonyms[synset[0].strip()].add(label)
        # Where labels are numbers themselves, a number that is missing is no index.
        self._takes_indexes = not any(label.isdecimal() for label in labels)

    def is_index(self, name: str) -> bool:
        return self._takes_indexes and name.isdecimal() and int(name) < len(self._labels)

    def match(self, name: str) -> str:
        """The closest reading wins: the label itself, another spelling, a synonym, an index."""
        plain = plain_name(name)
        bare = _without_synset(plain)
        whole = self._whole.get(plain) or self._whole.get(bare, set())
        if name in whole:
            return name
        if found := whole or self._synonyms.get(bare):
            if len(found) > 1:
                raise NoMatch(f"could be {' or '.join(map(repr, sorted(found)))}")
            return next(iter(found))
        if self.is_index(name):
            return self._labels[int(name)]
        close = difflib.get_close_matches(bare, self._synonyms, 1)
        hint = f" (the nearest is {min(self._synonyms[close[0]])!r})" if close else ""
        raise NoMatch(f"matches no label{hint}")


def plain_name(name: str) -> str:
    """Folders' names vary in case, in `_` or `-` for a space, and in how accents are stored."""
    return " ".join(re.sub("[_-]", " ", unicodedata.normalize("NFKC", name)).casefold().split())


def _without_synset(plain: str) -> str:
    return plain[synset.end() :] if (synset := _SYNSET.match(plain)) else plain
