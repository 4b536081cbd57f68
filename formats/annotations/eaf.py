"""Reading ELAN's annotation files, versions 2.7 to 3.0. They count whole milliseconds from a medium's time origin."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from xlingual.corpus.anchors import Row
from xlingual.errors import FormatError
from xlingual.formats.annotations.ctm import MAX_SECONDS
from xlingual.formats.annotations.document import MARKS, Document, Layer, Marks
from xlingual.formats.files.reading import PathLike, read_bytes
from xlingual.lang.phones import canonical

MAX_BYTES = 256 << 20
MAX_TIERS = 1000
Element = Any  # of lxml
_Span = tuple[float, float]  # milliseconds


class Entry(NamedTuple):
    """An annotation, with its times in milliseconds."""

    start: float
    end: float
    element: Element

    @property
    def label(self) -> str:
        value = self.element.find("ANNOTATION_VALUE")
        return "" if value is None else "".join(value.itertext())

    def row(self, origin: int) -> Row:
        return Row(max(self.start + origin, 0) / 1000, max(self.end + origin, 0) / 1000, self.label)


def parse(path: PathLike) -> Element:
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_blank_text=True)
    try:
        root: Element = etree.fromstring(read_bytes(path, MAX_BYTES), parser)
    except etree.XMLSyntaxError as error:
        raise FormatError(path, f"not the XML of an ELAN file: {error.msg}", error.lineno) from None
    if root.getroottree().docinfo.doctype:
        raise FormatError(path, "it has a DOCTYPE, which ELAN never writes; XML entities are refused")
    if root.tag != "ANNOTATION_DOCUMENT" or root.find("HEADER") is None or root.find("TIME_ORDER") is None:
        raise FormatError(path, "expected an ANNOTATION_DOCUMENT with a HEADER and a TIME_ORDER", root.sourceline)
    if (units := root.find("HEADER").get("TIME_UNITS", "milliseconds")) != "milliseconds":
        raise FormatError(path, f"expected times in milliseconds, found {units[:40]!r}")
    return root


def read_eaf(path: PathLike, audio: Path | None = None) -> Document:
    """Times are moved by the time origin that the file gives for `audio`."""
    root = parse(path)
    origin = time_origin(root, path, audio)
    types = {kind.get("LINGUISTIC_TYPE_ID"): kind.get("CONSTRAINTS") for kind in root.iterfind("LINGUISTIC_TYPE")}
    times = _slot_times(root, path)
    entries = read_entries(root, path)
    layers = []
    for tier in root.iterfind("TIER"):
        own = entries[tier.get("TIER_ID")]
        rows = [entry.row(origin) for entry in own]
        style = tier.get("LINGUISTIC_TYPE_REF", "")
        layer = Layer(tier.get("TIER_ID"), rows, "intervals", tier.get("PARTICIPANT", "").strip())
        layer = layer._replace(parent=tier.get("PARENT_REF", ""), style=style)
        is_timed = all(entry.element.get("TIME_SLOT_REF2") in times for entry in own)
        if not is_timed or "Symbolic" in str(types.get(style)):
            layer = layer._replace(form="symbolic")
        elif types.get(style) == "Time_Subdivision":
            layer = layer._replace(form="parts")
        layers.append(layer)
    marks = Marks.parse(root.findtext(f"HEADER/PROPERTY[@NAME='{MARKS}']", ""), path)
    return Document(layers, marks, source=Path(path), audio=audio)


def read_entries(root: Element, path: PathLike) -> dict[str, list[Entry]]:
    """The annotations of each tier, in order of time. Those that have no times share out their parent's evenly."""
    tiers: dict[str, Element] = {}
    for tier in root.iterfind("TIER"):
        if not tier.get("TIER_ID") or tiers.setdefault(tier.get("TIER_ID"), tier) is not tier:
            raise FormatError(path, "expected each tier to have a name of its own", tier.sourceline)
    if len(tiers) > MAX_TIERS:
        raise FormatError(path, f"it has more than the limit of {MAX_TIERS} tiers")
    parents = {name: tiers.keys() & {tier.get("PARENT_REF")} for name, tier in tiers.items()}
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise FormatError(path, f"the tier {error.args[1][0]!r} depends on itself") from None

    times = _slot_times(root, path)
    spans: dict[str, _Span] = {}
    entries = {}
    for name in order:
        own = [
            *_aligned(tiers[name].findall("ANNOTATION/ALIGNABLE_ANNOTATION"), times, path),
            *_referring(tiers[name].findall("ANNOTATION/REF_ANNOTATION"), spans, path),
        ]
        spans |= {entry.element.get("ANNOTATION_ID"): (entry.start, entry.end) for entry in own}
        entries[name] = sorted(own, key=lambda entry: (entry.start, entry.end))
    return entries


def _milliseconds(element: Element, attribute: str, path: PathLike) -> float:
    try:
        if abs(value := float(element.get(attribute, 0))) < 1000 * MAX_SECONDS:
            return value
    except ValueError:
        pass
    problem = f"expected milliseconds below {1000 * MAX_SECONDS:.0f}, found {element.get(attribute)[:40]!r}"
    raise FormatError(path, problem, element.sourceline)


def _slot_times(root: Element, path: PathLike) -> dict[str, float]:
    slots = root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_SLOT_ID][@TIME_VALUE]")
    return {slot.get("TIME_SLOT_ID"): _milliseconds(slot, "TIME_VALUE", path) for slot in slots}


def _aligned(annotations: Sequence[Element], times: dict[str, float], path: PathLike) -> Iterator[Entry]:
    """Slots without a time get one in `times`, between those at the ends of their chain of annotations."""
    pairs = [(each.get("TIME_SLOT_REF1", ""), each.get("TIME_SLOT_REF2", "")) for each in annotations]
    following = dict(pairs)
    for first, second in pairs:
        chain = [first, second]
        while first in times and chain[-1] not in times and chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        if first in times and chain[-1] in times:
            step = (times[chain[-1]] - times[first]) / (len(chain) - 1)
            times |= {slot: times[first] + index * step for index, slot in enumerate(chain[1:-1], 1)}
    for annotation, (first, second) in zip(annotations, pairs, strict=True):
        if first not in times or second not in times or times[second] < times[first]:
            raise FormatError(path, "expected an annotation with a start and a later end", annotation.sourceline)
        yield Entry(times[first], times[second], annotation)


def _referring(annotations: Sequence[Element], spans: dict[str, _Span], path: PathLike) -> Iterator[Entry]:
    families: dict[str, list[Element]] = {}
    for annotation in annotations:
        if annotation.get("ANNOTATION_REF") not in spans:
            raise FormatError(path, "this annotation refers to none of a parent tier", annotation.sourceline)
        families.setdefault(annotation.get("ANNOTATION_REF"), []).append(annotation)
    for parent, children in families.items():
        start, end = spans[parent]
        step = (end - start) / len(children)
        for index, child in enumerate(_in_order(children)):
            yield Entry(start + index * step, end if index == len(children) - 1 else start + (index + 1) * step, child)


def _in_order(children: list[Element]) -> list[Element]:
    """Each names the one before it. Where they do not, the order is that of the file."""
    after = {child.get("PREVIOUS_ANNOTATION"): child for child in children}
    chain: list[Element] = []
    while (child := after.pop(chain[-1].get("ANNOTATION_ID") if chain else None, None)) is not None:
        chain.append(child)
    return chain if len(chain) == len(children) else children


def _media(root: Element) -> list[Element]:
    """Sound comes before video."""
    return sorted(root.iterfind("HEADER/MEDIA_DESCRIPTOR"), key=lambda each: "audio" not in each.get("MIME_TYPE", ""))


def link_paths(medium: Element) -> list[str]:
    """Where a medium may be on this machine, the relative path first. ELAN escapes its links only at times."""
    urls = [medium.get(name, "").replace("\\", "/") for name in ("RELATIVE_MEDIA_URL", "MEDIA_URL")]
    paths = [url.removeprefix("file://").removeprefix("file:") for url in urls if url]
    paths = [path[1:] if path[2:3] == ":" else path.replace("/./", "./", path.startswith("/./")) for path in paths]
    return list(dict.fromkeys(form for path in paths for form in (path, unquote(path)) if "\0" not in form))


def linked_media(path: PathLike) -> list[list[str]]:
    return [link_paths(medium) for medium in _media(parse(path))]


def medium_of(root: Element, audio: Path | None) -> Element | None:
    """The link to `audio`: by its name, or by its stem if it was converted since, or else the first."""
    media = _media(root)
    for part in ("name", "stem") if audio else ():
        for medium in media:
            names = {canonical(getattr(PureWindowsPath(link), part)).casefold() for link in link_paths(medium)}
            if canonical(getattr(audio, part)).casefold() in names:
                return medium
    return media[0] if media else None


def time_origin(root: Element, path: PathLike, audio: Path | None) -> int:
    """The millisecond of the recording at which the annotations begin to count."""
    medium = medium_of(root, audio)
    return 0 if medium is None else round(_milliseconds(medium, "TIME_ORIGIN", path))
