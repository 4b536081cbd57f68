"""Further training does not ruin a model, silence does not change speech, and every way to a result gives the same."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from xlingual.corpus.speech import Speech
from xlingual.frontend import Cepstra, FrontEnd, Normalise, Transform, standard_front_end
from xlingual.tools import api

RATE = 16000


@pytest.fixture(scope="module")
def train(russian):
    return api.read_corpus(russian / "train", russian / "lexicon.txt")


def accuracy(model, russian, data=None):
    heard = api.decode(model, data or russian / "test", lm_text=russian / "lm_text")
    return api.score(russian / "test", heard).accuracy


def onsets(model, data, lexicon):
    tiers = [alignment.phones for alignment in api.align(model, data, lexicon, refine=True).values()]
    return np.concatenate([tier.starts[np.array(tier.labels) != "sil"] for tier in tiers])


@pytest.fixture(scope="module")
def plain(model, russian, train):
    """The demo's model, with its accuracy on the test speech and its onsets in the training speech."""
    read = api.read_model(model)
    return SimpleNamespace(model=read, accuracy=accuracy(read, russian), onsets=onsets(read, train, train.lexicon))


def samples_of(utterance):
    return soundfile.read(utterance.signal.path)[0]


def write_folder(folder, recordings):
    """Each name has its samples and its words."""
    folder.mkdir()
    for name, (samples, words) in recordings.items():
        soundfile.write(folder / f"{name}.wav", samples, RATE)
        (folder / f"{name}.txt").write_text(" ".join(words))
    return folder


def test_training_again_on_the_same_speech_costs_little(plain, russian, train):
    assert accuracy(api.train(train, model=plain.model).model, russian) > plain.accuracy - 1.5


@pytest.mark.parametrize("made_by", ["transfer", "transfer/triphones", "train"])
def test_maximum_likelihood_passes_cost_little(demo_run, russian, train, made_by):
    model = api.read_model(demo_run[0] / made_by, context=False)
    trained = api.train(train, model=model, iterations=4, maximum_likelihood=True).model
    assert accuracy(trained, russian) > accuracy(model, russian) - 3


def test_herest_costs_little(htk, model, russian, train, tmp_path):
    monophones = api.read_model(model, context=False)
    api.align(monophones, train, out=tmp_path / "phones.mlf")
    (tmp_path / "scp").write_text("".join(f"{utterance.signal.path}\n" for utterance in train.utterances))
    folder = shutil.copytree(model, tmp_path / "hmm", ignore=shutil.ignore_patterns("triphones"))
    files = "-C", folder / "config", "-H", folder / "macros", "-H", folder / "hmmdefs"
    for _ in range(4):
        htk("HERest", *files, "-S", tmp_path / "scp", "-I", tmp_path / "phones.mlf", "-M", folder, folder / "hmmlist")
    assert accuracy(folder, russian) > accuracy(monophones, russian) - 3


@pytest.mark.parametrize("part", ["", "triphones"])
def test_hvite_recognises_words_with_our_dictionary(htk, model, train, tmp_path, part):
    folder = model / part
    utterance = train.utterances[0]
    (tmp_path / "words").write_text("".join(f"{word}\n" for word in {*utterance.words, "<s>", "</s>"}))
    htk("HBuild", "-t", "<s>", "</s>", tmp_path / "words", tmp_path / "net")
    files = "-C", folder / "config", "-H", folder / "macros", "-H", folder / "hmmdefs", "-i", tmp_path / "heard.mlf"
    htk("HVite", *files, "-w", tmp_path / "net", folder / "words.dict", folder / "hmmlist", utterance.signal.path)
    assert tuple(api.read_alignments(tmp_path / "heard.mlf")[utterance.id].phones.labels) == utterance.words


def test_hvite_takes_triphones_in_a_network_that_need_not_begin_with_silence(htk, model, russian, tmp_path):
    folder, dev = model / "triphones", api.read_corpus(russian / "dev")
    first = dev.subset(dev.utterances[:1])
    (ours,) = api.decode(folder, first, lm_text=russian / "lm_text", network_out=tmp_path / "net").items()
    files = "-C", folder / "config", "-H", folder / "macros", "-H", folder / "hmmdefs", "-i", tmp_path / "heard.mlf"
    search = "-w", tmp_path / "net", "-s", 6, "-p", 2, "-t", 120
    htk("HVite", *files, *search, folder / "dict", folder / "hmmlist", first.utterances[0].signal.path)
    assert api.score(dict([ours]), tmp_path / "heard.mlf").accuracy > 90


def test_the_dictionary_has_pauses_and_the_transcripts_own_spellings(model, train, tmp_path):
    first = train.utterances[0]
    shouted = replace(first, words=(first.words[0].upper(), *first.words[1:]))
    api.train(train.subset([shouted]), model=model, iterations=1, out=tmp_path / "m")
    entries = {line.split()[0]: line.split()[1:] for line in (tmp_path / "m/words.dict").read_text().splitlines()}
    assert entries[shouted.words[0]] == entries[first.words[0]]
    assert (entries[first.words[0]][-1], entries["</s>"][::2]) == ("sp", ["[]", "sil"])


def test_states_without_frames_are_listed(model, train, caplog):
    monophones = api.read_model(model, context=False)
    few = train.subset(train.utterances[:1])
    absent = set(monophones.phones) - set(few.phone_counts()) - {"sil", "sp"}
    trained = api.train(few, model=monophones, iterations=1)
    assert set(trained.unseen) == {f"{phone}[{number}]" for phone in absent for number in (1, 2, 3)}
    assert f"{3 * len(absent)} states saw no frame" in caplog.text


PADDINGS = {
    "digital silence": lambda random: np.zeros(3 * RATE),
    "half a second of it": lambda random: np.zeros(RATE // 2),
    "dithered silence": lambda random: random.integers(-1, 2, 3 * RATE) / 32768,
    "a quiet room": lambda random: random.normal(0, 3e-4, 3 * RATE),
}


@pytest.mark.parametrize("kind", PADDINGS)
def test_silence_around_speech_changes_nothing(plain, russian, train, tmp_path, kind):
    padding = PADDINGS[kind](np.random.default_rng(0))

    def padded(corpus, name):
        sounds = {u.id: (np.concatenate([padding, samples_of(u), padding]), u.words) for u in corpus.utterances}
        return write_folder(tmp_path / name, sounds)

    test = padded(api.read_corpus(russian / "test"), "test")
    assert accuracy(plain.model, russian, test) == pytest.approx(plain.accuracy, abs=2)
    moved = onsets(plain.model, padded(train, "train"), train.lexicon) - len(padding) / RATE
    assert np.abs(moved - plain.onsets).mean() < 0.005


@pytest.mark.parametrize(
    "cepstra",
    [
        Cepstra(c0=False),
        Cepstra(c0=False, energy=True, normalise_energy=True),
        Cepstra("plp", power=True),
        Cepstra("fbank", c0=False),
        Cepstra(recipe="kaldi", power=True, zeroth_first=True, dither=1.0),
    ],
    ids=["no level", "energy", "plp", "fbank", "kaldi"],
)
@pytest.mark.parametrize("per", ["utterance", "speaker"])
def test_a_long_gap_leaves_the_mean_alone_in_any_features(train, tmp_path, cepstra, per):
    front_end = FrontEnd(replace(cepstra, sample_rate=RATE), (Normalise(per),))
    sound = samples_of(train.utterances[0])

    def frames(name, gap, exact=False):
        folder = tmp_path / name
        folder.mkdir()
        write_folder(folder / "speaker", dict.fromkeys("ab", (np.concatenate([sound, np.zeros(gap), sound]), ["a"])))
        corpus = api.read_corpus(folder)
        return Speech(corpus, front_end, exact=exact).frames(corpus.utterances[0])[:300]

    plain = frames("plain", 0)
    assert np.abs(frames("gap", 20 * RATE) - plain).max() < 0.2 * np.abs(frames("exact", 20 * RATE, True) - plain).max()


def test_features_stay_those_of_the_toolkits(train, tmp_path):
    samples = np.concatenate([np.zeros(3 * RATE), samples_of(train.utterances[0])])
    made = api.features(standard_front_end(), write_folder(tmp_path / "padded", {"a": (samples, ["a"])}))["a"]
    np.testing.assert_allclose(made[:, :13].mean(axis=0), 0, atol=1e-3)


@pytest.fixture
def one_sentence(train, tmp_path):
    """A folder with one recording of so many utterances, of which only the second is transcribed."""

    def make(count):
        sounds = [samples_of(utterance) for utterance in train.utterances[:count]]
        return write_folder(tmp_path / "long", {"long": (np.concatenate(sounds), train.utterances[1].words)}), sounds

    return make


@pytest.mark.parametrize("count", [4, 7])  # under and over the length from which all recordings are cut
def test_speech_without_words_is_marked_and_not_trained_on(model, train, one_sentence, caplog, count):
    folder, sounds = one_sentence(count)
    words = api.align(model, folder, train.lexicon)["long"].words
    said = np.array(words.labels) != "<untranscribed>"
    assert not said.all() and "no words for the sound" in caplog.text
    assert len(sounds[0]) <= RATE * words.starts[said].min()
    assert RATE * words.ends[said].max() <= len(sounds[0]) + len(sounds[1])
    assert api.train(folder, train.lexicon, model=model, iterations=1).frames < 1.2 * len(sounds[1]) / 160


def test_a_flat_start_leaves_such_speech_out_too(train, one_sentence):
    folder, _ = one_sentence(7)
    others = train.subset(train.utterances[7:])
    mixed = others.subset([*others.utterances, *api.read_corpus(folder).utterances])
    seconds = sum(train.subset([train.utterances[1], *others.utterances]).durations().values())
    assert api.train(mixed, gaussians=1).frames < 125 * seconds


def test_one_file_alone_can_be_doubtful(model, train):
    right, other = train.utterances[:2]
    assert api.align(model, train.subset([right])).doubtful == []
    assert api.align(model, train.subset([replace(right, words=other.words)])).doubtful == [right.id]


def test_shards_cut_long_recordings_as_train_does(model, train, tmp_path):
    sounds = np.concatenate([samples_of(utterance) for utterance in train.utterances[:6]])
    words = [word for utterance in train.utterances[:6] for word in utterance.words]
    last = train.utterances[-1]
    folder = write_folder(tmp_path / "data", {"long": (sounds, words), "short": (samples_of(last), last.words)})
    parts = [api.accumulate(model, folder, train.lexicon, shard=(number, 2)) for number in (1, 2)]
    estimated = api.estimate(model, parts, out=tmp_path / "estimated").model
    trained = api.train(folder, train.lexicon, model=model, iterations=1).model
    np.testing.assert_allclose(estimated.mixtures.gaussians.means, trained.mixtures.gaussians.means, atol=1e-6)
    assert [api.read_model(tmp_path / "estimated", context=c).has_context for c in (False, True)] == [False, True]


def test_a_source_is_the_same_from_python_and_the_command_line(cli, model, tmp_path):
    (tmp_path / "map").write_text("x aa\ny sh\n")
    cli("transfer", "--source", model, "--mapping", tmp_path / "map", "--out", tmp_path / "cli")
    api.transfer([model], mapping=tmp_path / "map", out=tmp_path / "python")
    assert (tmp_path / "cli/hmmdefs").read_bytes() == (tmp_path / "python/hmmdefs").read_bytes()


def test_speech_goes_through_each_further_transform(train):
    random = np.random.default_rng(0)
    first, second = Transform(random.normal(size=(5, 39))), Transform(random.normal(size=(3, 6)))
    speech, utterance = Speech(train, standard_front_end()), train.utterances[0]
    expected = second(first(speech.frames(utterance)))
    np.testing.assert_allclose(speech.then(first).then(second).frames(utterance), expected, atol=1e-3)


@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_two_transforms_become_one_that_does_both(seed, first_is_affine, second_is_affine):
    random = np.random.default_rng(seed)
    first = Transform(random.normal(size=(5, 13 + first_is_affine)))
    second = Transform(random.normal(size=(4, 5 + second_is_affine)))
    frames = random.normal(size=(7, 13)).astype(np.float32)
    (both,) = FrontEnd(Cepstra()).then(first).then(second).stages
    np.testing.assert_allclose(both(frames), second(first(frames)), atol=1e-4)
