"""The files that sum up a folder, which must cover every batch that was written into it."""

from collections.abc import Callable, Collection
from pathlib import Path, PurePath
from urllib.parse import unquote

from xlingual.formats.files.reading import Settings, to_number, tracking, under


def subject(name: str) -> str:
    """The recording or utterance that a file is named after."""
    return unquote(PurePath(name).stem)


def _merge_script(old: Path, new: Path, kept: Collection[str]) -> None:
    """The lines are made anew, since the folder may have moved."""
    earlier = (str(old.parent / name) for name in sorted(kept))
    lines = [(f'"{path}"\n' if " " in path else f"{path}\n").encode() for path in earlier]
    fresh = new.read_bytes().splitlines(keepends=True) if new.is_file() else []
    lines += [line for line in fresh if PurePath(line.decode().strip('"\n')).name not in kept]
    new.write_bytes(b"".join(sorted(lines) if kept else lines))


def _merge_confidences(old: Path, new: Path, kept: Collection[str]) -> None:
    """Each row describes the file that is now there, and the worst still come first."""
    from xlingual.formats.files.tables import read_table, write_table

    def rows_of(path: Path) -> list[dict[str, str]]:
        table = read_table(path, ["utterance", "recording", "confidence"]) if path.is_file() else None
        return [cells for _, cells in table or []]

    def is_kept(row: dict[str, str]) -> bool:
        return row["utterance"] in subjects or row["recording"] in subjects

    if not kept:
        return
    subjects = set(map(subject, kept))
    with tracking(), under(Settings()):  # ours are in UTF-8, and are no inputs of the job
        fresh = rows_of(new)
        earlier = rows_of(old)
    rows = [row for row in earlier if is_kept(row)] + [row for row in fresh if not is_kept(row)]
    rows.sort(key=lambda row: to_number(row["confidence"] or "0", "confidence", old, None))
    if rows:
        columns = list((fresh or earlier)[0])
        write_table(new, "confidence", columns, ([row.get(name, "") for name in columns] for row in rows))


# Each takes the earlier summary, the new one, and the names of the earlier files that stay.
MERGERS: dict[str, Callable[[Path, Path, Collection[str]], None]] = {
    "features.scp": _merge_script,
    "confidence.tsv": _merge_confidences,
}
