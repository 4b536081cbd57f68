"""The transcripts and phones of the built-in source's speech."""

import runpy
from pathlib import Path

import pytest

PHONES = runpy.run_path(Path(__file__).parents[2] / "egs/source/phones.py")


@pytest.mark.parametrize(
    ("language", "word", "printed", "phones"),
    [
        ("en-us", "fire", "f aɪɚ", "f aɪ ɚ"),
        ("en-us", "little", "l ɪ ɾ əl", "l ɪ ɾ ə l"),
        ("el", "τζάμι", "d z a m i", "dz a m i"),
        ("be", "цяля", "t̻͡sʲ ja ɭʲ a", "tsʲ j a lʲ a"),
        ("it", "mezzo", "m ɛ dzː o", "m ɛ dzː o"),
        ("da", "hund", "h ʔu n", "h u n"),
        ("lt", "nėr", "nʲ ee r", "nʲ eː r"),
        ("ml", "കാ", "ɡ aː", "k aː"),
        ("en-us", "ch", "s iː eɪ tʃ", ""),
        ("tn", "tlha", "K a", ""),
    ],
)
def test_a_token_is_one_phone_in_ipa(language, word, printed, phones):
    assert PHONES["phones_of"](language, word, printed.split()) == phones.split()


@pytest.mark.parametrize(
    ("text", "words"),
    [("Un cerf-volant.", "un cerf volant"), ("കാ", "കാ"), ("Press 1.", ""), ("A cat (tabby).", ""), ("Un CD.", "")],
)
def test_doubtful_text_gives_no_words(text, words):
    assert PHONES["words_of"](text) == words.split()
