"""Kaldi's symbol tables, and what a `lang` folder says of phones."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from xlingual.errors import FormatError, some
from xlingual.formats.files.reading import PathLike, note_input, read_lines
from xlingual.formats.kaldi.recipe import places_around
from xlingual.formats.kaldi.stream import Reader
from xlingual.formats.kaldi.topology import Topology, is_chain, read_topology
from xlingual.lang.phones import SILENCE_NAMES, is_speech, without_position

PAUSE_FILE = Path("phones", "optional_silence.txt")
Symbols = Mapping[int, str]
_ID = re.compile(r"[0-9]{1,9}")
_NOT_A_PHONE = re.compile(r"<eps>|#[0-9]+|#nonterm.*")


class Lang(NamedTuple):
    """`silences` names the phones that stand for no speech sound, and `pause` the one that is optional."""

    symbols: Symbols
    topology: Topology
    silences: frozenset[str] = frozenset()
    pause: str | None = None


def read_symbols(path: PathLike) -> Symbols:
    return parse_symbols(read_lines(path), path)


def parse_symbols(lines: Iterable[tuple[int, str]], path: PathLike) -> Symbols:
    symbols: dict[int, str] = {}
    ids: dict[str, int] = {}
    for number, line in lines:
        if len(fields := line.split()) != 2 or not _ID.fullmatch(fields[1]):
            raise FormatError(path, f"expected a symbol and its number, found {line[:60]!r}", number)
        name, id_ = fields[0], int(fields[1])
        if symbols.setdefault(id_, name) != name or ids.setdefault(name, id_) != id_:
            raise FormatError(path, f"{name} or its number {id_} was given before, with another partner", number)
    return symbols


def symbol_lines(symbols: Symbols) -> list[str]:
    return [f"{symbols[id_]} {id_}" for id_ in sorted(symbols)]


def is_phone(symbol: str) -> bool:
    return symbol.split() == [symbol] and not _NOT_A_PHONE.fullmatch(symbol)


def phone_names(symbols: Symbols, topology: Topology, path: PathLike) -> dict[int, str]:
    """The name of each phone that has a model. The table, read from `path`, must be of the same phones."""
    if odd := sorted(topology.keys() ^ {id_ for id_, name in symbols.items() if id_ and is_phone(name)}):
        raise FormatError(path, f"belongs to another system: it and the topology disagree on phone ids {some(odd)}")
    return {id_: symbols[id_] for id_ in sorted(topology)}


def has_positions(names: Iterable[str]) -> bool:
    speech = list(filter(is_speech, names))
    return 2 * sum(without_position(name) != name for name in speech) > len(speech)


def plain_names(names: Mapping[int, str]) -> Mapping[int, str]:
    return {id_: without_position(name) for id_, name in names.items()} if has_positions(names.values()) else names


def find_pause(folder: Path, symbols: Symbols) -> str | None:
    """The optional silence of a system: by its own folder, its graphs, or a lang folder with the same phones."""
    langs = (lang for place in places_around(folder) for lang in sorted(place.glob("data/lang*")))
    phones = set(filter(is_phone, symbols.values()))
    for place in (folder, *sorted(folder.glob("graph*")), *langs):
        pause = next(iter(_listed(place / PAUSE_FILE)), None)
        table = place / "phones.txt"
        if pause in phones and (not table.is_file() or phones <= set(read_symbols(table).values())):
            return pause
    return None


def pause_name(names: Iterable[str], pause: str) -> str:
    """Our name for the optional silence. To the rest of xlingual `sp` is HTK's tee model, and other names speech."""
    taken = set(names)
    return pause if pause in SILENCE_NAMES else next((name for name in SILENCE_NAMES if name not in taken), pause)


def with_pause_named(names: Mapping[int, str], pause: str | None) -> Mapping[int, str]:
    """The names, with the optional silence and its word positions under `pause_name`."""
    if pause is None:
        return names
    ours = pause_name(names.values(), pause)
    return {id_: ours + name[len(pause) :] if without_position(name) == pause else name for id_, name in names.items()}


def read_lang(folder: PathLike) -> Lang:
    folder = note_input(folder)
    if not (folder / "topo").is_file():
        raise FormatError(folder, "expected a lang folder of Kaldi's, with phones.txt and topo")
    symbols, topology = read_symbols(folder / "phones.txt"), read_topology(Reader.of_file(folder / "topo"))
    phone_names(symbols, topology, folder / "phones.txt")
    if is_chain(topology):
        raise FormatError(folder / "topo", "is a chain model's topology; give the lang folder of the GMM systems")
    pauses = _listed(folder / PAUSE_FILE)
    return Lang(symbols, topology, frozenset(_listed(folder / "phones" / "silence.txt")), next(iter(pauses), None))


def _listed(path: Path) -> list[str]:
    return [line for _, line in read_lines(path)] if path.is_file() else []
