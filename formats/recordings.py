"""A plain folder of recordings, each with its transcript beside it or in a spreadsheet."""

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.corpus import Utterance
from xlingual.errors import FormatError, UtteranceError, some
from xlingual.formats.annotations import sheets, transcripts
from xlingual.formats.annotations.eaf import linked_media
from xlingual.formats.annotations.placement import Annotated
from xlingual.formats.annotations.transcripts import Turn, read_turns
from xlingual.formats.audio import recording as audio
from xlingual.formats.audio.channels import STEP, speakers_channels
from xlingual.formats.audio.finder import Finder
from xlingual.formats.audio.media import is_media
from xlingual.formats.audio.recording import Recording
from xlingual.formats.files.manifest import MANIFEST, read_manifest
from xlingual.formats.files.reading import note_input
from xlingual.lang.lexicon import Lexicon
from xlingual.lang.phones import canonical

_OTHER_TRANSCRIPTS = (".docx", ".doc", ".odt", ".rtf", ".trs", ".cha", ".flextext")
_LITTER = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information")
_QUIET = 0.15  # of the loudness of speech

logger = logging.getLogger("xlingual")


def read_recordings(
    folder: Path, *, lexicon: Lexicon | None = None, tiers: Sequence[str] = (), sheet: Path | None = None
) -> tuple[list[Utterance], dict[str, str]]:
    """The utterances, and why each other recording gives none. A subfolder is a speaker, unless tiers name them.

    A recording is called by its stem, or by its path where stems repeat. `lexicon` and `tiers` are for `read_turns`.
    With a `sheet` of transcripts, only the recordings that it names are taken.
    """
    files: dict[Path, dict[str, Path]] = {}
    for path in _walk(folder):
        files.setdefault(_stem(path), {}).setdefault(path.suffix.lower(), path)
    sounds = {stem: found for stem, own in files.items() if (found := _first(own, audio.SUFFIXES))}
    if not sheet:
        sounds = _with_linked(folder, sounds, files)
    texts = {} if sheet else _paired(sounds, files)
    missing: dict[str, str] = {}
    listed = _listed([sheet] if sheet else _sheets(files, sounds.keys() - texts.keys()), sounds, missing, lexicon)
    if sheet:
        if not listed and not missing:
            raise FormatError(sheet, sheets.EXPECTED)
        sounds = {stem: sounds[stem] for stem in listed}
    stems = Counter(stem.name for stem in sounds)

    utterances: list[Utterance] = []
    faults = []
    for stem, path in sounds.items():
        name = _name(stem, path)
        place = stem.parent.relative_to(folder).parts if stem.is_relative_to(folder) else stem.parent.parts[-1:]
        name = name if stems[stem.name] == 1 else "-".join([*place, name])
        speaker = "-".join(place)
        if stem not in texts and (other := _first(files.get(stem, {}), _OTHER_TRANSCRIPTS)):
            logger.warning("%s is not read; export it as plain text or as a TextGrid", other)
        sound = _Listener(Recording(str(note_input(path))))
        try:
            turns = read_turns(texts[stem], lexicon, tiers, sound.is_quiet, path) if stem in texts else listed.get(stem)
        except FormatError as error:
            missing[name] = str(error)
            faults.append(error)
            continue
        if turns is not None and not any(turn.words for turn in turns):
            logger.warning("%s is empty", texts.get(stem, f"the transcript of {path}"))
            turns = None
        source = texts[stem] if stem in texts and transcripts.has_tiers(texts[stem]) else None
        utterances += _utterances(name, sound, speaker, turns, source)
    if not sheet:
        _name_unpaired(folder, {stem: path for stem, path in sounds.items() if stem not in listed}, texts, files)
    if faults and not any(utterance.words for utterance in utterances):
        raise faults[0]
    if missing and not utterances:
        raise FormatError(folder, some(f"{name}: {reason}" for name, reason in missing.items()))
    # Formats that part their columns with blanks write them as underscores.
    if repeated := [key for key, n in Counter("_".join(u.id.split()) for u in utterances).items() if n > 1]:
        raise FormatError(folder, f"two recordings would both be called {some(repeated)}; rename one")
    return utterances, missing


def _walk(folder: Path) -> Iterator[Path]:
    """Files in order, through links, without litter and without the folders that we wrote ourselves."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        ours = MANIFEST in names and Path(parent) != folder and not any(n.endswith(audio.SUFFIXES) for n in names)
        if ours or (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _LITTER)
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$")))


def _stem(path: Path) -> Path:
    """Equal for `story.WAV`, `story.wav.txt` and `story.txt.txt`, and for composed and decomposed accents."""
    name = Path(canonical(path.stem))
    doubled = path.suffix.lower() in transcripts.SUFFIXES and name.suffix.lower() in (*audio.SUFFIXES, ".txt")
    return path.parent / (name.stem if doubled else name.name)


def _first(files: dict[str, Path], suffixes: Sequence[str]) -> Path | None:
    return next((files[suffix] for suffix in suffixes if suffix in files), None)


def _name(stem: Path, sound: Path) -> str:
    """As the recording spells it, unless that was found by a link."""
    return sound.stem if _stem(sound).name == stem.name else stem.name


def _with_linked(folder: Path, sounds: dict[Path, Path], files: dict[Path, dict[str, Path]]) -> dict[Path, Path]:
    """A file with tiers and with no recording of its name gets the one that it was made from, wherever that lies."""
    manifest = read_manifest(folder)
    origins = (
        {folder / name: entry.origin.path for name, entry in manifest.files.items() if entry.origin} if manifest else {}
    )
    finder = Finder(sounds.values())
    linked = {}
    media: set[Path] = set()
    for stem, own in files.items():
        text = _first(own, transcripts.SUFFIXES)
        if text is None or stem in sounds or not transcripts.has_tiers(text):
            continue
        links = [[str(folder.absolute() / origins[text])]] if text in origins else []
        with suppress(FormatError):  # named if it has a recording, and otherwise as a spare transcript
            links = linked_media(text) + links if text.suffix.lower() == ".eaf" else links
        if found := [path for names in links if (path := finder.find(names, text.parent))]:
            linked[stem] = found[0]
            media.update(path.resolve() for path in found)
    if not linked:
        return sounds
    unclaimed = {s: p for s, p in sounds.items() if p.resolve() not in media or _first(files[s], transcripts.SUFFIXES)}
    return dict(sorted((unclaimed | linked).items()))


def _sheets(files: dict[Path, dict[str, Path]], lone: Collection[Path]) -> list[Path]:
    """The spreadsheets of a folder, if some recordings are `lone`, without a transcript of their own."""
    return [sheet for own in files.values() if lone and (sheet := _first(own, sheets.SUFFIXES))]


def _listed(
    tables: Sequence[Path], sounds: dict[Path, Path], missing: dict[str, str], lexicon: Lexicon | None
) -> dict[Path, list[Turn]]:
    """What spreadsheets say of each recording. One that they name outside the folder is added to `sounds`."""
    finder = Finder(sounds.values() if tables else ())
    listed: dict[Path, list[Turn]] = {}
    first_table: dict[Path, Path] = {}
    for table in tables:
        lines = sheets.read_sheet(table)
        if lines is None and sheets.names_files(table):
            logger.warning("%s is not read as transcripts: %s", table, sheets.EXPECTED)
        for line in lines or ():
            if (path := finder.find([line.file], table.parent)) is None:
                missing[line.file] = f"{table}:{line.number}: found no recording of this name, or several"
                continue
            stem = _stem(path)
            sounds[stem] = path
            turns = listed.setdefault(stem, [])
            if first_table.setdefault(stem, table) != table:
                raise FormatError(table, f"{first_table[stem]} also has {line.file}; give one as --data", line.number)
            if turns and (line.end is None or turns[0].end is None):
                raise FormatError(table, f"{line.file} has several rows, so each needs a start and an end", line.number)
            if (words := transcripts.words_of(line.text, lexicon)) or line.end is None:
                turns.append(Turn(words, line.start, line.end, line.speaker, " ".join(line.text.split())))
    return listed


def _paired(sounds: dict[Path, Path], files: dict[Path, dict[str, Path]]) -> dict[Path, Path]:
    """The transcript beside each recording; failing that, the only spare one of its name in any case or folder."""
    texts = {stem: found for stem, own in files.items() if (found := _first(own, transcripts.SUFFIXES))}
    paired = {stem: texts[stem] for stem in sounds if stem in texts}
    for stem, used in paired.items():
        for kinds, taken in ((audio.SUFFIXES, sounds[stem]), (transcripts.SUFFIXES, used)):
            others = [path for suffix, path in files[stem].items() if suffix in kinds and path != taken]
            if passed := [path.name for path in others if is_media(taken.name) or not is_media(path.name)]:
                logger.warning("%s is used, and not %s", taken, some(passed))
    groups: dict[str, tuple[list[Path], list[Path]]] = {}
    for side, stems in enumerate((sounds, texts)):
        for stem in (stem for stem in stems if stem not in paired):
            groups.setdefault(stem.name.casefold().strip(), ([], []))[side].append(stem)
    return paired | {own[0]: texts[spare[0]] for own, spare in groups.values() if len(own) == len(spare) == 1}


def _name_unpaired(
    folder: Path, sounds: dict[Path, Path], texts: dict[Path, Path], files: dict[Path, dict[str, Path]]
) -> None:
    """A spare text file is worth naming only where it might be a recording's: alone, it is a word list or notes."""
    used = {_stem(path) for path in texts.values()}
    lone = [path for stem, path in sounds.items() if stem not in texts]
    spare = [text for stem, own in files.items() if stem not in used and (text := _first(own, transcripts.SUFFIXES))]
    lost = [text for text in spare if text.suffix.lower() != ".txt" or any(map(str.isdigit, text.stem))]
    names = [some(path.relative_to(folder) for path in paths) for paths in (lone, spare, lost)]
    if lone and (spare or texts):
        problem = f"recordings without a transcript of the same name: {names[0]}"
        logger.warning("%s", problem + (f"; transcripts without a recording: {names[1]}" if spare else ""))
    elif lost and sounds:
        logger.warning("transcripts without a recording of the same name: %s", names[2])


@dataclass
class _Listener:
    """Reads a recording only if its transcript raises a question about the sound."""

    recording: Recording

    @cached_property
    def _steps(self) -> Floats:
        try:
            return self.recording.loudness()
        except UtteranceError:  # named when the utterances are read
            return np.zeros((1, 2))

    @cached_property
    def _speech_loudness(self) -> float:
        return float(np.percentile(self._steps.max(axis=1), 95))

    def is_quiet(self, start: float, end: float) -> bool:
        steps = self._steps[_in_steps(start, end)].max(axis=1)
        return bool((steps > _QUIET * self._speech_loudness).sum() <= 2)  # a click, or the edge of a word

    def channels(self, turns: Sequence[Turn]) -> dict[str, int]:
        """The channel of each speaker who has one of their own."""
        spans: dict[str, list[slice]] = {}
        for turn in turns:
            spans.setdefault(turn.speaker, []).append(_in_steps(turn.start, turn.end))
        with suppress(UtteranceError):
            if self.recording.header().channels > 1:
                return speakers_channels(self._steps, spans)
        return {}


def _in_steps(start: float, end: float | None) -> slice:
    first, last = np.clip([start, audio.MAX_SECONDS if end is None else end], 0, audio.MAX_SECONDS) / STEP
    return slice(round(first), round(last))


def _utterances(
    name: str, sound: _Listener, speaker: str, turns: Sequence[Turn] | None, source: Path | None
) -> Iterator[Utterance]:
    if turns is None:
        yield Annotated(name, sound.recording, None, speaker, name, source=source)
        return
    if len(turns) == 1 and turns[0].end is None:
        whole = (name, sound.recording, turns[0].words, turns[0].speaker or speaker, name)
        yield Annotated(*whole, text=turns[0].text) if turns[0].text else Utterance(*whole)
        return
    channels = sound.channels(turns)
    # Numbered by time, and given tier by tier so that the tiers keep their order.
    by_time = sorted(range(len(turns)), key=lambda index: turns[index].start)
    numbers = {index: number for number, index in enumerate(by_time, 1)}
    for index, turn in enumerate(turns):
        signal = replace(sound.recording, start=turn.start, end=turn.end, channel=channels.get(turn.speaker))
        own = (f"{name}-{numbers[index]:04}", signal, turn.words, turn.speaker or speaker, name, turn.start)
        yield Annotated(*own, turn.text, source, turn.voice, plan=turn.plan) if source or turn.text else Utterance(*own)
