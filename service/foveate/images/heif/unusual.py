"""Marks the HEIC files that are left to libheif."""


class Unusual(Exception):
    """The file is damaged, or is not laid out as a phone's."""


def require(condition: object) -> None:
    if not condition:
        raise Unusual
