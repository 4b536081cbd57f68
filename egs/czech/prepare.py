"""Lay out the Czech dialogue of the game Fish Fillets NG as Kaldi data folders.

Needs Debian's fillets-ng-data, fillets-ng-data-cs, espeak-ng, sox and libsox-fmt-all.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common import espeak
from common.layout import Clip, describe, with_subsets, write_data_folder, write_lexicon, write_lines

GAME = Path("/usr/share/games/fillets-ng")
DIALOGUE = re.compile(r'dialogId\("([^"]+)",\s*"([^"]*)".*?\)\s*dialogStr\("((?:[^"\\]|\\.)*)"\)', re.DOTALL)
SPEAKERS = {"font_small": "small", "font_big": "big"}
MIN_PHONE_COUNT = 25  # rarer phones come from foreign words
ONE_LETTER_WORDS = "aiouvzks"  # espeak-ng would read them as the names of letters
ASCII_NAMES = {
    "aː": "aa", "eː": "ee", "iː": "ii", "oː": "oo", "uː": "uu", "eɪ": "ej", "oʊ": "ow", "c": "tj", "ɟ": "dj",
    "ɲ": "nj", "ŋ": "ng", "ɡ": "g", "ʃ": "sh", "ʒ": "zh", "tʃ": "ch", "l̩": "el", "r̩": "er", "r̝": "rzh", "r̝̊": "rsh",
}  # fmt: skip


def read_parts(game: Path, wavs: Path) -> dict[str, list[Clip]]:
    """By sorted name, every sixth level from the first is test, every twelfth from the fourth dev, the rest train."""
    parts: dict[str, dict[str, Clip]] = {"train": {}, "dev": {}, "test": {}}
    for index, level in enumerate(sorted(path.parent.name for path in game.glob("sound/*/cs"))):
        part = "test" if index % 6 == 0 else "dev" if index % 12 == 3 else "train"
        parts[part] |= {clip.id: clip for clip in clips_of(game, level, wavs)}
    if not parts["train"]:
        raise SystemExit(f"found no dialogue in {game}; install Debian's fillets-ng-data and fillets-ng-data-cs")
    return {name: list(clips.values()) for name, clips in parts.items()}


def clips_of(game: Path, level: str, wavs: Path) -> Iterator[Clip]:
    for script in sorted(game.glob(f"script/{level}/*dialogs_cs.lua")):
        for name, font, text in DIALOGUE.findall(script.read_text(encoding="utf-8")):
            ogg, words = game / "sound" / level / "cs" / f"{name}.ogg", espeak.words_of(text)
            if ogg.exists() and words and not re.search(r"[\d%\\]", text):
                speaker = SPEAKERS.get(font, "other")
                key = f"{speaker}-{level}-{name}"
                yield Clip(key, converted(ogg, wavs / f"{key}.wav"), speaker, words)


def converted(ogg: Path, wav: Path) -> Path:
    if not wav.exists():
        wav.parent.mkdir(parents=True, exist_ok=True)
        partial = wav.with_name("partial.wav")  # so that a run that was stopped leaves no short file to reuse
        layout, effects = ["-r", "16000", "-c", "1", "-b", "16"], ["gain", "-3", "rate", "16000"]
        subprocess.run(["sox", "-V1", "-R", ogg, *layout, partial, *effects], check=True)
        partial.rename(wav)
    return wav.resolve()


def prepare(game: Path, out: Path) -> None:
    parts = read_parts(game, out / "wav")
    everything = [clip for clips in parts.values() for clip in clips]
    ipa = espeak.pronounce("cs", everything)
    ipa |= {word: [word] for word in ONE_LETTER_WORDS if word in ipa}
    counts = espeak.common_phones(everything, ipa, MIN_PHONE_COUNT)
    names = {phone: ASCII_NAMES.get(phone, phone) for phone in counts}
    lexicon = {word: [names[phone] for phone in phones] for word, phones in espeak.within(ipa, counts).items()}
    write_lexicon(out / "lexicon.txt", lexicon)
    write_lines(out / "phones.tsv", (f"{names[phone]}\t{phone}\t{count}" for phone, count in counts.items()))
    usable = {name: [clip for clip in clips if espeak.is_plausible(clip, lexicon)] for name, clips in parts.items()}
    for name, clips in with_subsets(usable).items():
        write_data_folder(out / name, clips, lexicon)
        print(describe(name, clips))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--game", type=Path, default=GAME, help="default: %(default)s")
    prepare(**vars(parser.parse_args()))
