"""How alignment copes when every fifth file is damaged: other speech is spliced in, or its text loses or gains words.

DATA is a Kaldi data folder. Words are compared with where the same model puts them in the undamaged files. The damaged
speech is then aligned once more as one long recording.
"""

import argparse
import sys
import tempfile
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import soundfile

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common.protocol import print_header, print_row

from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.tools import api

RATE = 16000
NEAR = 0.05  # seconds


def in_short_words(corpus):
    """A corpus whose "words" are whole phrases, as the Russian one's are, is given words of five phones."""
    ways = {word: corpus.lexicon.entries[word][0].phones for u in corpus.utterances for word in u.words}
    size = 5 if np.mean(list(map(len, ways.values()))) > 12 else 1000
    parts = {word: [way[i : i + size] for i in range(0, len(way), size)] for word, way in ways.items()}
    texts = {u.id: ["_".join(part) for word in u.words for part in parts[word]] for u in corpus.utterances}
    return texts, Lexicon({"_".join(part): (Pronunciation(part),) for own in parts.values() for part in own})


def write_folder(folder, sounds, texts):
    folder.mkdir()
    for key, sound in sounds.items():
        soundfile.write(folder / f"{key}.wav", sound / 32768, RATE)
        (folder / f"{key}.txt").write_text(" ".join(texts[key]), encoding="utf-8")
    return folder


def spans_of(alignment):
    tier = alignment.words
    return list(zip(tier.labels, tier.starts, tier.ends, strict=True))


def damaged(kind, sound, spans, other_sound, other_spans, random):
    """The new sound and text, and where the untouched words should now be."""
    text = [word for word, *_ in spans]
    place = random.integers(len(text))
    count = random.integers(2, 4)
    if kind == "speech":
        first = round(other_spans[0][1] * RATE)
        extra = other_sound[first : min(first + round(random.uniform(1, 3) * RATE), round(other_spans[-1][2] * RATE))]
        cut, shift = round(spans[place][1] * RATE), len(extra) / RATE
        moved = [(word, start + shift, end + shift) for word, start, end in spans[place:]]
        return np.concatenate([sound[:cut], extra, sound[cut:]]), text, spans[:place] + moved
    if kind == "loss":
        kept = spans[:place] + spans[place + min(count, len(text) // 2) :]
        return sound, [word for word, *_ in kept], kept
    return sound, text[:place] + [word for word, *_ in other_spans[:count]] + text[place:], spans


def staying(expected, found):
    """For each expected word, whether both its ends were found near their places."""
    near = np.zeros(len(expected), bool)
    matcher = SequenceMatcher(None, [span[0] for span in expected], [span[0] for span in found], autojunk=False)
    for first, other, size in matcher.get_matching_blocks():
        for step in range(size):
            near[first + step] = np.allclose(expected[first + step][1:], found[other + step][1:], rtol=0, atol=NEAR)
    return near


def measure(align, sounds, texts, work):
    clean = {key: spans_of(found) for key, found in align(write_folder(work / "clean", sounds, texts)).items()}
    keys, random = list(clean), np.random.default_rng(0)
    expected, hurt = dict(clean), keys[::5]
    for number, key in enumerate(hurt):
        other = keys[(keys.index(key) + len(keys) // 2 + 1) % len(keys)]
        kind = ("speech", "loss", "gain")[number % 3]
        sounds[key], texts[key], expected[key] = damaged(
            kind, sounds[key], clean[key], sounds[other], clean[other], random
        )
    found = align(write_folder(work / "damaged", sounds, texts))
    spans = {key: spans_of(found[key]) if key in found else [] for key in keys}
    near = {key: staying(expected[key], spans[key]) for key in keys}
    ranked = list(dict.fromkeys(verdict.recording for verdict in found.verdicts))
    caught = np.mean([key in ranked[: len(keys) // 4] for key in hurt])

    starts = np.cumsum([0, *(len(sounds[key]) / RATE for key in keys)])
    joined = [(w, a + start, b + start) for key, start in zip(keys, starts, strict=False) for w, a, b in spans[key]]
    whole = {"all": np.concatenate([sounds[key] for key in keys])}, {"all": [w for key in keys for w in texts[key]]}
    long = spans_of(align(write_folder(work / "long", *whole))["all"])
    same = staying([span for span in joined if span[0] != "<untranscribed>"], long)
    shares = np.concatenate(list(near.values())), np.concatenate([near[key] for key in hurt]), caught, same
    return [100 * float(np.mean(share)) for share in shares] + [len(set(found.doubtful) - set(hurt))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--lexicon", required=True)
    parser.add_argument("--model", help="default: the built-in source")
    parser.add_argument("--phones")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()
    corpus = api.read_corpus(arguments.data, arguments.lexicon)
    texts, lexicon = in_short_words(corpus)
    sounds = {utterance.id: utterance.signal.samples(RATE)[0] for utterance in corpus.utterances}

    def align(folder):
        return api.align(arguments.model, folder, lexicon, phones=arguments.phones, refine=True, confidence=True)

    print_header(
        "Words that stay", "In damaged files", "Damage in the worst quarter", "As one recording", "False alarms"
    )
    with api.settings(jobs=arguments.jobs), tempfile.TemporaryDirectory() as work:
        print_row(measure(align, sounds, texts, Path(work)))


if __name__ == "__main__":
    main()
