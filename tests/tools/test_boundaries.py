"""Boundaries that follow the spectrum and a person's corrections, and transcripts with faults."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from xlingual.aligner.conventions import kinds_of
from xlingual.aligner.snapping import Snapper, _in_order
from xlingual.alignment import Alignment, Tier
from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.lang.phones import is_speech
from xlingual.tools import api

RATE = 16000


def spoken(tier):
    return tier.select(np.flatnonzero(list(map(is_speech, tier.labels))))


def onset_errors(found, reference):
    return np.concatenate([spoken(found[key].phones).starts - spoken(reference[key].phones).starts for key in found])


def test_boundaries_go_to_where_the_sound_changes(tmp_path):
    random = np.random.default_rng(0)
    times = np.arange(RATE) / RATE
    sound = random.normal(0, 1e-3, RATE)
    sound += np.where((times > 0.3) & (times < 0.5), random.normal(0, 0.1, RATE), 0)
    sound += np.where((times > 0.5) & (times < 0.7), 0.3 * np.sin(2 * np.pi * 300 * times), 0)
    soundfile.write(tmp_path / "a.wav", sound, RATE)
    edges = np.array([0, 0.27, 0.525, 0.735, 1])
    rough = Alignment(Tier(["sil", "s", "u", "sil"], edges[:-1], edges[1:]))
    snapped = Snapper(kinds_of(rough.phones.labels))(api.read_corpus(tmp_path).utterances[0], rough).phones
    np.testing.assert_allclose(snapped.starts[1:], [0.3, 0.5, 0.7], atol=0.01)


def test_a_short_pause_before_a_stop_is_its_closure():
    labels, edges = ["a", "sil", "t", "sil", "a", "sil", "t"], np.array([0, 1, 1.1, 1.2, 1.3, 1.4, 2, 2.1])
    phones = Snapper(kinds_of(labels)).with_closures(Alignment(Tier(labels, edges[:-1], edges[1:]))).phones
    assert (phones.labels, phones.starts.tolist()) == (["a", "t", "sil", "a", "sil", "t"], [0, 1, 1.2, 1.3, 1.4, 2])


@given(st.lists(st.floats(-0.2, 1.2), max_size=20))
def test_boundaries_never_cross(inner):
    edges = _in_order(np.array([0, *inner, 1]))
    assert np.diff(edges).min() > 0.0049
    assert edges[[0, -1]] == pytest.approx([0, 1])


@pytest.fixture(scope="module")
def corrected(russian, tmp_path_factory):
    """A person who starts every `s` and `sh` 25 ms later than the corpus does, and the dev set as they would do it."""
    folder = tmp_path_factory.mktemp("corrected")

    def theirs(part):
        moved = {}
        for key, alignment in api.read_alignments(russian / part / "ref.ctm").items():
            tier = alignment.phones
            starts = tier.starts + 0.025 * np.isin(tier.labels, ("s", "sh")) * (tier.starts > 0)
            moved[key] = Alignment(replace(tier, starts=starts, ends=np.append(starts[1:], tier.ends[-1])))
        return moved

    for key, alignment in theirs("train").items():
        tier, grid = spoken(alignment.phones), textgrid.Textgrid()
        grid.addTier(textgrid.IntervalTier("phones", list(zip(tier.starts, tier.ends, tier.labels, strict=True))))
        grid.save(folder / f"{key}.TextGrid", "long_textgrid", True)
        shutil.copy(russian / "train" / f"{key}.wav", folder)
    return folder, theirs("dev")


def test_corrections_teach_a_convention_that_the_model_keeps(model, russian, corrected, tmp_path):
    folder, wanted = corrected
    dev = russian / "dev", russian / "lexicon.txt"
    marked = np.isin([label for a in wanted.values() for label in spoken(a.phones).labels], ("s", "sh"))
    plain = onset_errors(api.align(model, *dev, refine=True, cut=False), wanted)
    taught = onset_errors(api.align(model, *dev, corrected=folder, cut=False), wanted)
    assert np.median(plain[marked]) < -0.015
    assert abs(np.median(taught[marked])) < 0.01
    assert np.abs(taught).mean() < np.abs(plain).mean()

    api.adapt(model, russian / "train", dev[1], corrected=folder, out=tmp_path / "adapted")
    api.convert(tmp_path / "adapted", tmp_path / "copy")
    kept = onset_errors(api.align(tmp_path / "copy", *dev, refine=True, cut=False), wanted)
    assert abs(np.median(kept[marked])) < 0.01


def test_a_textgrid_without_its_recording_is_named(cli, model, russian, corrected, tmp_path):
    shutil.copy(next(corrected[0].glob("*.TextGrid")), tmp_path)
    arguments = "--model", model, "--data", russian / "dev", "--lexicon", russian / "lexicon.txt"
    assert "not beside it" in cli("align", *arguments, "--corrected", tmp_path, "--out", "-", fails=True).output


def test_one_short_file_with_no_model(whisper, russian, tmp_path):
    utterance = api.read_corpus(russian / "dev").utterances[0]
    shutil.copy(utterance.signal.path, tmp_path)
    reference = api.read_alignments(russian / "dev/ref.ctm")
    ipa = dict(line.split("\t") for line in (russian / "phones.tsv").read_text().splitlines())
    (tmp_path / f"{utterance.id}.txt").write_text(" ".join(map(ipa.get, spoken(reference[utterance.id].phones).labels)))
    assert np.median(np.abs(onset_errors(api.align(None, tmp_path, refine=True), reference))) < 0.015


@pytest.fixture(scope="module")
def sentence(model, russian):
    """An utterance in words of five phones, its sound, another's, and where its words lie."""
    first, other = api.read_corpus(russian / "dev").utterances[:2]
    phrases = [tuple(phrase.split("_")) for phrase in first.words]
    ways = [phrase[start : start + 5] for phrase in phrases for start in range(0, len(phrase), 5)]
    foreign = tuple("_".join(other.words).split("_")[:12])
    lexicon = Lexicon({"_".join(way): (Pronunciation(way),) for way in [*ways, foreign]})
    words = ["_".join(way) for way in ways]
    corpus = replace(api.read_corpus(russian / "dev").subset([replace(first, words=tuple(words))]), lexicon=lexicon)
    return (
        words,
        lexicon,
        first.signal.samples()[0],
        other.signal.samples()[0],
        api.align(model, corpus)[first.id].words,
    )


@pytest.mark.parametrize("fault", ["none", "spliced speech", "lost words", "added words"])
def test_faults_are_passed_over_and_named(model, sentence, tmp_path, caplog, fault):
    words, lexicon, sound, other, clean = sentence
    text, starts = list(words), clean.starts.copy()
    if fault == "spliced speech":
        cut = round(starts[4] * RATE)
        sound = np.concatenate([sound[:cut], other[RATE : 5 * RATE // 2], sound[cut:]])
        starts[4:] += 1.5
    elif fault == "lost words":
        del text[4:7]
        starts = np.delete(starts, [4, 5, 6])
    elif fault == "added words":
        text.insert(4, list(lexicon.entries)[-1])
    soundfile.write(tmp_path / "a.wav", sound.astype(np.int16), RATE)
    (tmp_path / "a.txt").write_text(" ".join(text))
    aligned = api.align(model, tmp_path, lexicon)
    found = aligned["a"].words
    said = np.array(found.labels) != "<untranscribed>"
    assert (~said).any() == (fault in ("spliced speech", "lost words"))
    assert np.mean(np.abs(found.starts[said] - starts) < 0.06) > 0.85
    assert (aligned.doubtful == ["a"]) == ("differs from its transcript" in caplog.text) == (fault != "none")


def test_a_transcript_in_another_language_is_doubted_even_if_all_are(model, russian):
    corpus = api.read_corpus(russian / "dev", text="phone_text")
    random = np.random.default_rng(0)
    wrong = corpus.subset(replace(u, words=tuple(random.permutation(u.words))) for u in corpus.utterances)
    assert len(api.align(model, wrong).doubtful) == len(corpus)
