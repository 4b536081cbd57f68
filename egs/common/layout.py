"""Writing a corpus as Kaldi data folders, for the recipes that prepare one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha1
from pathlib import Path

import soundfile

MINUTES = (1, 2, 5, 10, 30)
Lexicon = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Clip:
    id: str
    audio: Path
    speaker: str
    words: Sequence[str]

    @property
    def seconds(self) -> float:
        return soundfile.info(self.audio).duration

    def phones(self, lexicon: Lexicon) -> list[str]:
        return [phone for word in self.words for phone in lexicon[word]]


def first_minutes(clips: Iterable[Clip], minutes: float) -> list[Clip]:
    """Clips in the SHA-1 order of their ids until the time is full, so that each subset holds the smaller ones."""
    chosen, seconds = [], 0.0
    for clip in sorted(clips, key=lambda clip: sha1(clip.id.encode()).hexdigest()):
        if seconds >= 60 * minutes:
            break
        chosen.append(clip)
        seconds += clip.seconds
    return chosen


def with_subsets(parts: Mapping[str, list[Clip]]) -> dict[str, list[Clip]]:
    """The parts, and `train_1m` to `train_30m`."""
    return {**parts, **{f"train_{minutes}m": first_minutes(parts["train"], minutes) for minutes in MINUTES}}


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_lexicon(path: Path, lexicon: Lexicon) -> None:
    write_lines(path, (" ".join([word, *lexicon[word]]) for word in sorted(lexicon)))


def write_data_folder(folder: Path, clips: Iterable[Clip], lexicon: Lexicon) -> None:
    """Beside Kaldi's own files, `phone_text` has the transcripts as phones."""
    clips = sorted(clips, key=lambda clip: clip.id)
    write_lines(folder / "wav.scp", (f"{clip.id} {clip.audio}" for clip in clips))
    write_lines(folder / "utt2spk", (f"{clip.id} {clip.speaker}" for clip in clips))
    write_lines(folder / "text", (" ".join([clip.id, *clip.words]) for clip in clips))
    write_lines(folder / "phone_text", (" ".join([clip.id, *clip.phones(lexicon)]) for clip in clips))


def describe(name: str, clips: Sequence[Clip]) -> str:
    return f"{name}: {len(clips)} utterances, {sum(clip.seconds for clip in clips) / 60:.1f} minutes"
