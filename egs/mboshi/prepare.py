"""Lay out the Mboshi corpus (Godard et al., LREC 2018) as Kaldi data folders.

CORPUS is the folder full_corpus_newsplit of github.com/besacier/mboshi-french-parallel-corpus. The phones are the
letters of the transcripts without their tones. `test` and `dev` are each a third of the corpus's own dev part.
`solo_10m` has only the main speaker, and `others` is what the other two say in that dev part.
"""

import argparse
import sys
import unicodedata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common.layout import Clip, describe, first_minutes, write_data_folder, write_lexicon, write_lines

MAIN_SPEAKER = "abiayi"
NAMES = {"ε": "eh", "ω": "oh"}
IPA = {"eh": "ɛ", "oh": "ɔ", "g": "ɡ", "y": "j"}  # the other letters stand for themselves


def letters(word: str) -> list[str]:
    return [
        NAMES.get(letter, letter) for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter)
    ]


def clips_of(folder: Path) -> list[Clip]:
    clips = []
    for audio in sorted(folder.glob("*.wav")):
        text = unicodedata.normalize("NFC", audio.with_suffix(".mb.cleaned").read_text(encoding="utf-8"))
        clips.append(Clip(audio.stem, audio.resolve(), audio.stem.split("_")[0], text.split()))
    return clips


def prepare(corpus: Path, out: Path) -> None:
    train = clips_of(corpus / "train")
    held = clips_of(corpus / "dev")
    parts = {"train": train, "test": held[::3], "dev": held[1::3]}
    parts |= {f"train_{minutes}m": first_minutes(train, minutes) for minutes in (1, 2, 10, 60)}
    parts["solo_10m"] = first_minutes([clip for clip in train if clip.speaker == MAIN_SPEAKER], 10)
    parts["others"] = [clip for clip in held if clip.speaker != MAIN_SPEAKER]
    lexicon = {word: letters(word) for clip in train + held for word in clip.words}
    phones = sorted({phone for way in lexicon.values() for phone in way})
    write_lexicon(out / "lexicon.txt", lexicon)
    write_lines(out / "phones.tsv", (f"{phone}\t{IPA.get(phone, phone)}" for phone in phones))
    for name, clips in parts.items():
        write_data_folder(out / name, clips, lexicon)
        print(describe(name, clips))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("out", type=Path, metavar="OUT")
    prepare(**vars(parser.parse_args()))
