"""Words, searches, long recordings and speakers, on the demo's Russian."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from xlingual.formats.files.tables import read_table
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.tools import api
from xlingual.tools.search import search


@pytest.fixture(scope="module")
def data(russian):
    return russian


@pytest.fixture(scope="module")
def lexicon(data):
    return data / "lexicon.txt"


@pytest.fixture(scope="module")
def long(data, tmp_path_factory):
    """All of `dev` as one recording with a long pause in it, and where each utterance starts."""
    folder, rng = tmp_path_factory.mktemp("long"), np.random.default_rng(0)
    texts, parts, starts = read_transcripts(data / "dev/text"), [], {}
    for number, key in enumerate(texts):
        starts[key] = sum(map(len, parts)) / 16000
        parts += [soundfile.read(data / f"dev/{key}.wav")[0], rng.normal(0, 1e-4, 16000 * (20 if number == 3 else 0))]
    soundfile.write(folder / "story.wav", np.concatenate(parts), 16000)
    (folder / "story.txt").write_text(" ".join(word for words in texts.values() for word in words))
    return folder, starts


def word_errors(cli, reference, hypothesis):
    return json.loads(cli("score", "--level", "word", "--ref", reference, "--hyp", hypothesis, "--json").stdout)[
        "error_rate"
    ]


def test_words_from_each_kind_of_language_model(cli, data, model, lexicon, tmp_path):
    decode = ("decode", "--model", model, "--data", data / "dev", "--lexicon", lexicon, "--level", "word", "--no-adapt")
    cli(*decode, "--out", tmp_path / "own.ctm")
    cli(*decode, "--lm-text", data / "dev/text", "--lm-out", tmp_path / "lm.arpa", "--out", tmp_path / "text.ctm")
    cli(*decode, "--lm", tmp_path / "lm.arpa", "--out", tmp_path / "arpa.txt")
    own, text, arpa = (word_errors(cli, data / "dev", tmp_path / name) for name in ("own.ctm", "text.ctm", "arpa.txt"))
    assert arpa == text < 15 and text <= own < 50


def test_wrong_words_are_less_sure(data, model, lexicon):
    entries = api.read_lexicon(lexicon)
    gappy = replace(entries, entries=dict(list(entries.entries.items())[::2]))
    said = read_transcripts(data / "dev/text")
    sure = {True: [], False: []}
    for key, alignment in api.decode(model, data / "dev", gappy, level="word", adapt=False).items():
        for word, confidence in zip(alignment.words.labels, alignment.words.confidences, strict=True):
            sure[word in said[key]].append(confidence)
    assert np.mean(sure[True]) > np.mean(sure[False]) + 0.1


def test_a_text_without_ids_keeps_its_first_words(data, model, lexicon, tmp_path):
    lines = [" ".join(words) for words in read_transcripts(data / "dev/text").values()]
    (tmp_path / "plain").write_text("".join(f"{line.capitalize()}.\n" for line in lines))
    one = api.read_corpus(data / "dev", lexicon)
    one = one.subset(one.utterances[:1])
    for name, text in {"a.arpa": data / "dev/text", "b.arpa": tmp_path / "plain"}.items():
        api.decode(model, one, level="word", lm_text=text, lm_out=tmp_path / name, adapt=False)
    assert sorted((tmp_path / "a.arpa").read_text().split("\n")) == sorted(
        (tmp_path / "b.arpa").read_text().split("\n")
    )


def test_words_that_are_not_shared_are_counted_and_named(cli, data, model, tmp_path):
    (tmp_path / "lexicon.txt").write_text("да d aa\nнет nn ee t\nон oo n\n")
    words = ["<s>", "</s>", "<unk>", "ДА", "нет", "yes", "no"]
    (tmp_path / "lm").write_text(
        "\\data\\\nngram 1=7\n\\1-grams:\n" + "".join(f"-1 {w}\n" for w in words) + "\\end\\\n"
    )
    options = ("--model", model, "--data", data / "dev", "--lm", tmp_path / "lm", "--out", tmp_path / "out.ctm")
    told = cli("decode", *options, "--lexicon", tmp_path / "lexicon.txt", "--level", "word", "--no-adapt").stderr
    assert "2 words of the language model are not in the lexicon, and cannot be recognised: yes, no" in told
    assert "1 words of the lexicon are not in the language model, and cannot be recognised: он" in told
    assert "--lm needs --level word" in cli("decode", *options, fails=True).stderr
    assert "needs --lexicon" in cli("decode", *options, "--level", "word", fails=True).stderr


def test_the_default_bigram_is_that_of_the_training_text(data, model):
    def heard(model, **options):
        return [a.phones.labels for a in api.decode(model, data / "dev", adapt=False, **options).values()]

    assert heard(model) == heard(model, lm_text=data / "train/phone_text") != heard(model, free_loop=True)
    assert heard(model, free_loop=True) == heard(replace(api.read_model(model), texts=None))


def test_a_long_recording_keeps_its_id_and_times(cli, data, model, lexicon, long, tmp_path):
    folder, starts = long
    decode = ("decode", "--model", model, "--lexicon", lexicon, "--lm-text", data / "dev/text", "--level", "word")
    assert "cut 1 long" in cli(*decode, "--data", folder, "--out", tmp_path / "long.ctm").stderr
    assert word_errors(cli, folder, tmp_path / "long.ctm") < 20
    cli(*decode, "--data", data / "dev", "--out", tmp_path / "short.ctm")
    whole = api.read_alignments(tmp_path / "long.ctm")["story"].phones
    short = api.read_alignments(tmp_path / "short.ctm")
    expected = np.concatenate([short[key].phones.starts + start for key, start in starts.items()])
    assert np.mean(np.abs(expected[:, None] - whole.starts).min(axis=1) < 0.03) > 0.85

    cli(*decode, "--data", folder, "--out", tmp_path / "grids")
    grid = api.read_alignments(tmp_path / "grids")["story"].words
    assert [word for word in grid.labels if word in whole.labels] == whole.labels


def test_the_phones_of_a_long_recording_have_confidences(model, long):
    phones = api.decode(model, long[0], adapt=False)["story"].phones
    assert 0.5 < phones.confidences.mean() < 0.98 and phones.confidences.min() >= 0


def test_search_finds_words_that_no_lexicon_has(cli, data, model, long, tmp_path):
    folder, starts = long
    known = {word for words in read_transcripts(data / "train/text").values() for word in words}
    entries = (line for line in (data / "lexicon.txt").read_text().splitlines() if line.split()[0] in known)
    (tmp_path / "lexicon.txt").write_text("\n".join(entries))
    texts = read_transcripts(data / "dev/text")
    wanted = {word: key for key, words in texts.items() for word in words if len(word) > 6 and word not in known}
    (tmp_path / "words").write_text("\n".join([*wanted, "=nonsense\tk u k a r ee k u"]))
    options = ("--lexicon", tmp_path / "lexicon.txt", "--words", tmp_path / "words", "--out", tmp_path / "hits.tsv")
    assert "go by their letters" in cli("search", "--model", model, "--data", folder, *options).stderr
    hits = [row for _, row in read_table(tmp_path / "hits.tsv", ["word", "recording", "start", "end", "score"])]
    scores = [float(hit["score"]) for hit in hits]
    assert scores == sorted(scores, reverse=True)
    likely = [hit for hit in hits if float(hit["score"]) > 0.5]
    right = [hit for hit in likely if 0 < float(hit["start"]) - starts.get(wanted.get(hit["word"]), -99) < 12]
    assert len(right) > 0.7 * len(wanted) and len(right) > 0.8 * len(likely)


def test_search_takes_a_phrase(data, model):
    key, words = next(iter(read_transcripts(data / "train/text").items()))
    best = search(model, data / "train", data / "lexicon.txt", words=[" ".join(words[1:4])], adapt=False)[0]
    assert (best.word, best.recording) == (" ".join(words[1:4]), key) and best.score > 0.5


def test_words_are_scored_against_transcripts_as_people_type_them(data, tmp_path):
    shutil.copy(next((data / "dev").glob("*.wav")), tmp_path / "a.wav")
    (tmp_path / "a.txt").write_text("“Yes,” said Pau — [cough] twice.")
    (tmp_path / "heard.ctm").write_text("".join(f"a 1 {i}.0 0.5 {w}\n" for i, w in enumerate("yes sad pau".split())))
    errors = api.score(tmp_path, tmp_path / "heard.ctm", level="word")
    assert (errors.labels, errors.substitutions, errors.deletions, errors.insertions) == (4, 1, 1, 0)
