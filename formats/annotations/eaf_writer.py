"""Writing ELAN's files. One that the user gave is edited as XML, so that all we do not know of stays as it was."""

import mimetypes
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from xlingual.corpus.anchors import Row
from xlingual.formats.annotations.document import MARKS, Document, Layer
from xlingual.formats.annotations.eaf import Element, Entry, medium_of, parse, read_entries, time_origin
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import new_file, xml_text

_EMPTY = """<ANNOTATION_DOCUMENT AUTHOR="" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd"
><HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"/><TIME_ORDER/></ANNOTATION_DOCUMENT>"""
# The schema fixes the order of elements.
_ORDER = """LICENSE HEADER TIME_ORDER TIER LINGUISTIC_TYPE LOCALE LANGUAGE CONSTRAINT
MEDIA_DESCRIPTOR LINKED_FILE_DESCRIPTOR PROPERTY""".split()
_LAST_ID = "lastUsedAnnotationId"  # ELAN numbers its next annotation from this


def write_eaf(path: PathLike, document: Document) -> None:
    from lxml import etree

    source = document.source
    if source and source.name.lower().removesuffix(".gz").endswith(".eaf"):
        root = parse(source)
    else:
        root = etree.fromstring(_EMPTY)
        root.set("DATE", datetime.now(UTC).isoformat(timespec="seconds"))
    editor = _Editor(root, source or path, document.audio)
    for index, layer in enumerate(document.layers):
        editor.add_tier(layer, document.layers[index - 1].name if index else None)
    for layer in sorted(document.layers, key=lambda layer: layer.form == "symbolic"):
        editor.update(layer)
    editor.finish()
    if document.marks.voices:
        _property(root, MARKS).text = xml_text(document.marks.text())
    _relink(root, document, Path(os.path.realpath(path)).parent)
    etree.indent(root, "    ")
    with new_file(path) as file:
        file.write(etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True) + b"\n")


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    element = parent.makeelement(tag, {name: xml_text(value) for name, value in attributes.items() if value})
    if tag not in _ORDER:
        parent.append(element)
        return element
    earlier = _ORDER[: _ORDER.index(tag) + 1]
    parent.insert(max((index + 1 for index, child in enumerate(parent) if child.tag in earlier), default=0), element)
    return element


def _found_or_added(parent: Element, tag: str, key: str, **attributes: str) -> Element:
    found = next((child for child in parent.iterfind(tag) if child.get(key) == attributes[key]), None)
    return _add(parent, tag, **attributes) if found is None else found


def _property(root: Element, name: str) -> Element:
    return _found_or_added(root.find("HEADER"), "PROPERTY", "NAME", NAME=name)


def _numbers(root: Element, attribute: str, least: int = 0) -> Iterator[int]:
    """Numbers beyond those in any id."""
    found = (re.search(r"[0-9]{1,9}$", name) for name in root.xpath(f"//@{attribute}"))
    return count(max([least, *(int(match[0]) for match in found if match)]) + 1)


class _Editor:
    def __init__(self, root: Element, path: PathLike, audio: Path | None):
        self.root = root
        self.origin = time_origin(root, path, audio)
        self.entries = read_entries(root, path)
        self.tiers = {tier.get("TIER_ID"): tier for tier in root.iterfind("TIER")}
        self.order = root.find("TIME_ORDER")
        last = _property(root, _LAST_ID).text or ""
        self.ids = _numbers(root, "ANNOTATION_ID", int(last) if re.fullmatch("[0-9]{1,9}", last) else 0)
        self.slots = _numbers(root, "TIME_SLOT_ID")
        self.freed: set[str] = set()  # the slots of annotations that were removed
        self.removed: set[str] = set()

    def add_tier(self, layer: Layer, after: str | None) -> None:
        if layer.name in self.tiers:
            return
        constraint = layer.parent and ("Symbolic_Association" if layer.form == "symbolic" else "Included_In")
        style = f"xlingual-{constraint.lower() or 'independent'}"
        timed = str(constraint != "Symbolic_Association").lower()
        kind = {"LINGUISTIC_TYPE_ID": style, "CONSTRAINTS": constraint, "TIME_ALIGNABLE": timed}
        _found_or_added(self.root, "LINGUISTIC_TYPE", "LINGUISTIC_TYPE_ID", GRAPHIC_REFERENCES="false", **kind)
        if constraint:
            _found_or_added(self.root, "CONSTRAINT", "STEREOTYPE", STEREOTYPE=constraint, DESCRIPTION=constraint)
        tier = _add(self.root, "TIER", LINGUISTIC_TYPE_REF=style, PARENT_REF=layer.parent, PARTICIPANT=layer.speaker)
        tier.set("TIER_ID", xml_text(layer.name) or "default")
        if after is not None:
            self.tiers[after].addnext(tier)
        self.tiers[layer.name] = tier
        self.entries[layer.name] = []

    def _span(self, row: Row) -> tuple[int, int]:
        return max(round(1000 * row.start) - self.origin, 0), max(round(1000 * row.end) - self.origin, 0)

    def _span_of(self, entry: Entry) -> tuple[int, int]:
        return self._span(entry.row(self.origin))

    def update(self, layer: Layer) -> None:
        """An annotation that is still right stays the same element, with all that refers to it."""
        tier = self.tiers[layer.name]
        wanted = {(self._span(row), row.label) for row in layer.rows}
        kept = []
        for entry in self.entries[layer.name]:
            element = entry.element
            if (self._span_of(entry), entry.label) in wanted and element.get("ANNOTATION_REF") not in self.removed:
                kept.append(entry)
            else:
                self.removed.add(element.get("ANNOTATION_ID", ""))
                self.freed.update([element.get("TIME_SLOT_REF1"), element.get("TIME_SLOT_REF2")])
                element.getparent().remove(element)
        present = {(self._span_of(entry), entry.label) for entry in kept}
        parents = {self._span_of(entry): entry.element for entry in self.entries.get(layer.parent, ())}
        added = []
        for row in layer.filled:
            start, end = span = self._span(row)
            parent = parents.get(span) if layer.form == "symbolic" else None
            is_orphan = layer.form == "symbolic" and parent is None
            if (span, row.label) not in present and end > 0 and not is_orphan:
                added.append(Entry(start, end, self._annotation(tier, start, max(end, start + 1), row.label, parent)))
        if added or len(kept) < len(self.entries[layer.name]):
            self.entries[layer.name] = sorted(kept + added, key=lambda entry: entry.start)
            tier[:] = [entry.element.getparent() for entry in self.entries[layer.name]]

    def _annotation(self, tier: Element, start: int, end: int, label: str, parent: Element | None) -> Element:
        holder = _add(tier, "ANNOTATION")
        key = f"a{next(self.ids)}"
        if parent is None:
            slots = {"TIME_SLOT_REF1": self._slot(start), "TIME_SLOT_REF2": self._slot(end)}
            element = _add(holder, "ALIGNABLE_ANNOTATION", ANNOTATION_ID=key, **slots)
        else:
            element = _add(holder, "REF_ANNOTATION", ANNOTATION_ID=key, ANNOTATION_REF=parent.get("ANNOTATION_ID"))
        _add(element, "ANNOTATION_VALUE").text = xml_text(label)
        return element

    def _slot(self, time: int) -> str:
        name = f"ts{next(self.slots)}"
        _add(self.order, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(time))
        return name

    def finish(self) -> None:
        """Slots go in order of time. One that has none stays behind the slot before it."""
        used = set(self.root.xpath("//@TIME_SLOT_REF1")) | set(self.root.xpath("//@TIME_SLOT_REF2"))
        unused = self.freed - used
        time = 0.0
        slots = []
        for slot in self.order.iterfind("TIME_SLOT[@TIME_SLOT_ID]"):
            time = float(slot.get("TIME_VALUE", time))
            if slot.get("TIME_SLOT_ID") not in unused:
                slots.append((time, slot))
        self.order[:] = [slot for _, slot in sorted(slots, key=lambda pair: pair[0])]
        _property(self.root, _LAST_ID).text = str(next(self.ids) - 1)


def _relink(root: Element, document: Document, folder: Path) -> None:
    """Let ELAN find the media from the file's new folder."""
    heard = medium_of(root, document.audio)
    for link in root.find("HEADER") if document.source else ():
        for name in ("RELATIVE_MEDIA_URL", "RELATIVE_LINK_URL"):
            if document.source and (link.get(name) or "").startswith("."):
                link.set(name, _relative(document.source.resolve().parent / link.get(name), folder))
    if (audio := document.audio) is None:
        return
    kind = "audio/x-wav" if audio.suffix.lower() == ".wav" else mimetypes.guess_type(audio.name)[0] or "unknown"
    if heard is None or heard.get("MIME_TYPE", "")[:5] == "video" != kind[:5]:
        origin = "" if heard is None else heard.get("TIME_ORIGIN", "")
        heard = _add(root.find("HEADER"), "MEDIA_DESCRIPTOR", TIME_ORIGIN=origin)
    heard.set("MEDIA_URL", audio.resolve().as_uri())
    heard.set("MIME_TYPE", kind)
    heard.set("RELATIVE_MEDIA_URL", _relative(audio.parent.resolve() / audio.name, folder))


def _relative(path: Path, folder: Path) -> str:
    relative = xml_text(Path(os.path.relpath(path, folder)).as_posix())
    return relative if relative.startswith("../") else f"./{relative}"
