"""The field linguist's job on the demo's speech: long recordings, confidence and the report."""

import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile

from xlingual.formats.native.findings import read_findings
from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.lang.phones import is_speech
from xlingual.tools import api
from xlingual.tools.demo import DATA

ROOT = Path(__file__).parent.parent.parent
LEXICON = DATA / "russian/lexicon.txt"
ODD_NAMES = {"a": "<b>", "n": "=1", "t": '"><script>x</script>'}


def onsets(tier):
    return tier.starts[list(map(is_speech, tier.labels))]


@pytest.fixture(scope="module")
def story(demo_run, tmp_path_factory):
    """The training speech as one recording: its folder, the words of each part, and their labelled onsets."""
    folder, train = tmp_path_factory.mktemp("story"), demo_run[0] / "russian/train"
    utterances, labels = api.read_corpus(train).utterances, api.read_alignments(train / "ref.ctm")
    sounds = [utterance.signal.samples()[0] for utterance in utterances]
    soundfile.write(folder / "story.flac", np.concatenate(sounds).astype(np.int16), 16000)
    (folder / "story.txt").write_text("\r\n".join(" ".join(u.words).capitalize() + "." for u in utterances))
    starts = np.cumsum([0, *map(len, sounds)]) / 16000
    times = [onsets(labels[u.id].phones) + start for u, start in zip(utterances, starts, strict=False)]
    return folder, [u.words for u in utterances], times


def test_one_long_recording_is_enough_to_train_and_align(story):
    folder, _, times = story
    trained = api.train(folder, LEXICON, gaussians=1)
    assert trained.utterances >= 6
    phones = api.align(trained.model, folder, LEXICON)["story"].phones
    assert np.abs(onsets(phones) - np.concatenate(times)).mean() < 0.02
    assert phones.starts[1:] == pytest.approx(phones.ends[:-1])


def test_faults_in_a_long_transcript_spoil_nothing_else(demo_run, story, caplog):
    folder, words, times = story
    corpus, unsaid = api.read_corpus(folder), api.read_corpus(DATA / "russian/dev").utterances[0].words
    text = sum([*words[:2], *words[4:8], unsaid, *words[8:]], ())
    corpus = corpus.subset([replace(corpus.utterances[0], words=text)])
    found = api.align(demo_run[0] / "transfer", corpus, LEXICON)["story"]
    assert np.abs(onsets(found.phones) - np.concatenate(times[:2] + times[4:])).mean() < 0.02
    assert found.words.labels.count("<untranscribed>") == 1
    assert f"no speech for {len(unsaid)} words" in caplog.text


@pytest.mark.parametrize("confidence", [False, True])
def test_swapped_transcripts_are_the_doubtful_ones(demo_run, confidence):
    corpus = api.read_corpus(demo_run[0] / "russian/test", LEXICON)
    first, second, *rest = corpus.utterances
    swapped = corpus.subset([replace(first, words=second.words[:2]), replace(second, words=first.words[:2]), *rest])
    aligned = api.align(demo_run[0] / "transfer", swapped, confidence=confidence)
    assert set(aligned.doubtful[:2]) == {first.id, second.id}
    assert len(aligned.doubtful) <= 3  # one pause holds half a second of sound
    if confidence:
        assert aligned[first.id].phones.confidences.mean() < 0.6 < aligned[rest[0].id].phones.confidences.mean()


def test_words_are_not_taken_for_phones(cli, tmp_path):
    words = api.read_lexicon(LEXICON).entries
    (tmp_path / "list.txt").write_text("".join(f"{word} {word.replace('_', '')}\n" for word in words))
    command = [
        "transfer",
        "--source",
        DATA / "sources/spanish",
        "--data",
        DATA / "russian/train",
        "--out",
        tmp_path / "m",
    ]
    assert "--lexicon or --spell" in cli(*command, fails=True).stderr
    assert "blanks between the phones" in cli(*command, "--lexicon", tmp_path / "list.txt", fails=True).stderr


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.cells, self.tags, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.cells.append((self.lasttag, data))


@pytest.fixture(scope="module")
def odd_report(demo_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd") / "model"
    lexicon = Lexicon.collect(
        (word, Pronunciation(tuple(ODD_NAMES.get(phone, phone) for phone in ways[0].phones)))
        for word, ways in api.read_lexicon(LEXICON).entries.items()
    )
    api.transfer({"<u>": DATA / "sources/spanish"}, demo_run[0] / "russian/dev", lexicon, out=folder, context=False)
    return folder / "report.html"


def assert_names_are_text(html):
    page = Page(html)
    assert {(tag, name) for tag in ("td", "text") for name in ODD_NAMES.values()} <= set(page.cells)
    assert {"script", "u", "link"}.isdisjoint(page.tags)
    assert page.tags.count("b") == 4  # the figures at the top
    assert all(link.startswith(("data:image/png", "data:audio/wav", "#")) for link in page.links)


def test_names_stay_text_also_through_the_tables(odd_report):
    assert_names_are_text(odd_report.read_text())
    assert_names_are_text(api.report(odd_report.parent))


def test_the_page_plays_in_chromium(odd_report):
    browsers = pytest.importorskip("playwright.sync_api")
    if (program := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not on the PATH")
    with browsers.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program).new_page()
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(odd_report.as_uri())
        assert_names_are_text(page.content())
        assert page.locator("audio").count() == page.locator("image").count() == 5
        player = page.locator("audio").first
        player.click(position={"x": 22, "y": 15})  # its button
        played = (
            "audio => new Promise(done => audio.ontimeupdate = () => audio.currentTime > 0.3 && done(audio.duration))"
        )
        assert player.evaluate(played) == pytest.approx(3.5, abs=0.01)
        assert [url for url in asked if not url.startswith("data:")] == [odd_report.as_uri()]


def test_the_page_says_that_it_holds_voices_and_can_be_without(demo_run):
    corpus = api.read_corpus(demo_run[0] / "russian/dev", LEXICON)
    result = read_findings(demo_run[0] / "transfer", api.read_model(demo_run[0] / "transfer", context=False))
    result = replace(result, skipped={"secret-song": "it has no transcript"})
    private = ["secret-song", "ru_0", "data:audio", "data:image"]
    page = api.report(result, corpus)
    assert all(text in page for text in ["voices and words", *private])
    page = api.report(result, corpus, voices=False)
    assert not any(text in page for text in [*private, *(word for u in corpus.utterances for word in u.words)])
    assert page.index("recognition accuracy") < page.index("What to do next") < page.index("Gaussians")


def test_a_folder_without_findings_is_refused(cli, tmp_path):
    result = cli("report", "--model", DATA / "sources/spanish", "--out", tmp_path / "page.html", fails=True)
    assert "mapping.tsv" in result.stderr
    assert not (tmp_path / "page.html").exists()
