"""The errors that bad input causes. Any other exception is a fault of ours."""

from collections.abc import Iterable


class XlingualError(Exception):
    """The job cannot be done; the message says why."""


class UtteranceError(XlingualError):
    """One utterance cannot be used. A pass over a corpus names it and goes on."""


class FormatError(XlingualError):
    """A file is not what it should be."""

    def __init__(self, path: object, problem: str, line: int | None = None, byte: int | None = None):
        super().__init__(path, problem, line, byte)

    def __str__(self) -> str:
        path, problem, line, byte = self.args
        place = f":{line}" if line is not None else f", byte {byte}" if byte is not None else ""
        return f"{path}{place}: {problem}"


def some(names: Iterable[object], most: int = 8) -> str:
    """List the first few names for a message, and count the rest."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest
