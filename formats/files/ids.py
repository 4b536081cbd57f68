"""Utterance ids from the names of their files."""

from urllib.parse import unquote

from xlingual.formats.files.writing import file_name


def id_of_file(stem: str) -> str:
    """The id for which `file_name` gives this stem. A stem that it could not have made is its own id."""
    key = unquote(stem)
    return key if file_name(key) == stem else stem
