"""How the words of a corpus were spelled into phones, in one screen."""

import textwrap
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

from xlingual.corpus import Corpus
from xlingual.errors import some
from xlingual.lang.tones import toneless

_EXAMPLES = 12
_WIDTH = 100


@dataclass
class Splitting:
    """`words` has the phones of each spelled word. `left_over` and `unsounded` have the words that hold each sign."""

    words: dict[str, tuple[str, ...]] = field(default_factory=dict)
    phones: Counter[str] = field(default_factory=Counter)
    toned: Counter[str] = field(default_factory=Counter)
    left_over: dict[str, list[str]] = field(default_factory=dict)
    unsounded: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, corpus: Corpus) -> Splitting:
        found = cls()
        tokens = Counter(token for utterance in corpus.utterances for token in utterance.words or ())
        lexicon = corpus.lexicon
        for token, count in tokens.most_common():
            if lexicon is None or not (parts := lexicon.spellings(token)):
                continue
            found.words[token] = tuple(phone for part in parts for phone in part.phones)
            for phone in found.words[token]:
                plain = phone if lexicon.tones else toneless(phone)
                found.phones[plain] += count
                found.toned[phone] += count * (plain != phone)
            for sign in dict.fromkeys("".join(part.left_over for part in parts)):
                found.left_over.setdefault(sign, []).append(token)
            for sign in dict.fromkeys("".join(part.unsounded for part in parts)):
                found.unsounded.setdefault(sign, []).append(token)
        return found

    def examples(self) -> list[str]:
        """Words that between them show as many phones as can be."""
        unseen = {phone for phones in self.words.values() for phone in phones}
        chosen: list[str] = []
        while unseen and len(chosen) < _EXAMPLES:
            chosen.append(max(self.words, key=lambda word: len(unseen.intersection(self.words[word]))))
            unseen -= set(self.words[chosen[-1]])
        return [f"{word} = {' '.join(self.words[word])}" for word in chosen]

    def __str__(self) -> str:
        lines = [f"{len(self.words)} words are spelled, such as:", *(f"  {example}" for example in self.examples())]
        counted = some((f"{phone}\xa0({count})" for phone, count in self.phones.most_common()), 150)
        lines += textwrap.wrap(f"{len(self.phones)} phones: {counted}", _WIDTH, subsequent_indent="  ")
        if toned := sorted(+self.toned):
            note = f"taken for tones, which only label a phone (--tones tells them apart): {some(toned, 30)}"
            lines += textwrap.wrap(note, _WIDTH, subsequent_indent="  ")
        return "\n".join(lines).replace("\xa0", " ")


def with_examples(signs: dict[str, list[str]]) -> list[str]:
    """Each sign with a word that has it. An accent is shown on a ring."""
    return [f"{'◌' * bool(unicodedata.combining(sign))}{sign} (in {words[0]})" for sign, words in signs.items()]
