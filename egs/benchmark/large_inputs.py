"""Inputs far larger than a corpus gives. Each function writes the same bytes for the same arguments."""

import random
from pathlib import Path


def large_lexicon(out: Path, lexicon: Path, words: int = 1_000_000, seed: int = 0) -> None:
    """The entries of `lexicon` among made-up Cyrillic words in its phones, of which one in twenty has two entries."""
    chance = random.Random(seed)
    lines = lexicon.read_text("utf-8").splitlines()
    phones = sorted({phone for line in lines for phone in line.split()[1:]})
    letters = "абвгдеёжзийклмнопрстуфхцчшщъыьэюя"
    taken = {line.split()[0] for line in lines}
    while len(taken) < words:
        word = "".join(chance.choices(letters, k=chance.randint(4, 14)))
        if word not in taken:
            taken.add(word)
            for _ in range(1 + (chance.random() < 0.05)):
                lines.append(" ".join([word, *chance.choices(phones, k=len(word))]))
    out.write_text("".join(f"{line}\n" for line in sorted(lines)), "utf-8")


def large_ctm(out: Path, utterances: int = 50_000, seed: int = 0) -> None:
    """Sentences of 30 to 50 phones between two silences, in frames of 10 ms."""
    chance = random.Random(seed)
    phones = "a e i o u ə p t k b d g m n s z ʃ f v l r j".split()
    with out.open("w", encoding="utf-8") as file:
        for number in range(utterances):
            start = 0
            for phone in ["sil", *chance.choices(phones, k=chance.randint(30, 50)), "sil"]:
                frames = chance.randint(3, 15)
                file.write(f"u{number:06} 1 {start / 100:.2f} {frames / 100:.2f} {phone}\n")
                start += frames
