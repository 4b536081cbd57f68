"""Debian's festvox-ru: one man reading Russian in a quiet room, with automatic time labels."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from common.layout import Clip

VOICE = Path("/usr/share/festival/voices/russian/msu_ru_nsh_clunits")
IPA = Path(__file__).parent.with_name("russian") / "phones.tsv"  # model-labelled, from phonetic descriptions
PAUSE = "pau"


def read_parts(voice: Path) -> dict[str, list[Clip]]:
    """By sorted name, every tenth clip from the first is test, every tenth from the sixth dev, and the rest train.

    The labels mark no words, so a word here is the phones between two pauses, joined by underscores.
    """
    parts: dict[str, list[Clip]] = {"train": [], "dev": [], "test": []}
    for index, labels in enumerate(sorted(voice.glob("lab/*.lab"))):
        phones = (phone for _, _, phone in _segments(labels))
        words = ["_".join(run) for pause, run in groupby(phones, PAUSE.__eq__) if not pause]
        clip = Clip(labels.stem, voice.absolute() / "wav" / f"{labels.stem}.wav", "ru", words)
        parts[{0: "test", 5: "dev"}.get(index % 10, "train")].append(clip)
    if not parts["train"]:
        raise SystemExit(f"found no labels in {voice}; install Debian's festvox-ru")
    return parts


def lexicon_of(clips: Iterable[Clip]) -> dict[str, list[str]]:
    return {word: word.split("_") for clip in clips for word in clip.words}


def ctm_lines(voice: Path, clips: Iterable[Clip]) -> Iterator[str]:
    for key in sorted(clip.id for clip in clips):
        for start, end, phone in _segments(voice / "lab" / f"{key}.lab"):
            yield f"{key} 1 {start:.3f} {end - start:.3f} {'sil' if phone == PAUSE else phone}"


def _segments(labels: Path) -> Iterator[tuple[float, float, str]]:
    start = 0.0
    for line in filter(str.strip, labels.read_text().split("#\n", 1)[1].splitlines()):
        end, _, phone = line.split()[:3]
        yield start, float(end), phone
        start = float(end)
