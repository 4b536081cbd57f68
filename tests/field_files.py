"""Files as a linguist has them, written and read by other people's libraries."""

from itertools import pairwise

import numpy as np
import pytest


def write_media(path, samples, rate=16000, *, picture=False, delay=0.0):
    """AAC at 48 kHz, as a phone records it. With a `picture` it is a video, whose sound starts after `delay`."""
    av = pytest.importorskip("av")
    with av.open(str(path), "w") as container:
        sound = container.add_stream("aac", 48000, layout="mono")
        if picture:
            video = container.add_stream("mpeg4", 10, width=32, height=32)
            for _ in range(10 * len(samples) // rate):
                container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
            container.mux(video.encode(None))
        frame = av.AudioFrame.from_ndarray(np.asarray(samples, np.int16)[None], "s16", "mono")
        frame.rate = rate
        frame.pts = round(delay * rate)
        container.mux(sound.encode(frame))
        container.mux(sound.encode(None))


def open_eaf(path=None):
    return pytest.importorskip("pympi").Eaf(path and str(path), suppress_version_warning=True)


def write_eaf(path, media, utterances):
    """`utterances` are speaker, start, end and text. Each speaker gets a transcript, and a translation below it."""
    eaf = open_eaf()
    eaf.remove_tier("default")
    eaf.add_linked_file(f"file:///D:/field/{media}", f"./{media}", "audio/*")
    eaf.add_linguistic_type("translation", "Symbolic_Association", timealignable=False)
    for speaker, start, end, text in utterances:
        if f"tx@{speaker}" not in eaf.tiers:
            eaf.add_tier(f"tx@{speaker}", part=speaker)
            eaf.add_tier(f"ft@{speaker}", "translation", f"tx@{speaker}", part=speaker)
        eaf.add_annotation(f"tx@{speaker}", round(1000 * start), round(1000 * end), text)
        eaf.add_ref_annotation(f"ft@{speaker}", f"tx@{speaker}", round(500 * (start + end)), "in <other> words")
    eaf.to_file(str(path))


def annotations(path):
    """Each tier's annotations as pympi reads them, by id."""
    eaf = open_eaf(path)
    return {
        name: {key: (eaf.timeslots[a], eaf.timeslots[b], text) for key, (a, b, text, _) in aligned.items()} | referring
        for name, (aligned, referring, _, _) in eaf.tiers.items()
    }


def assert_sound_eaf(path):
    """What ELAN's schema and constraints ask of ids, references and times."""
    from lxml import etree

    root = etree.parse(path)
    ids = root.xpath("//@ANNOTATION_ID")
    assert len(set(ids)) == len(ids)
    assert set(root.xpath("//@ANNOTATION_REF")) <= set(ids)
    times = list(map(int, root.xpath("//@TIME_VALUE")))
    assert times == sorted(times)
    eaf = open_eaf(path)
    for name, (aligned, _, attributes, _) in eaf.tiers.items():
        if aligned and eaf.linguistic_types[attributes["LINGUISTIC_TYPE_REF"]].get("CONSTRAINTS") == "Included_In":
            above = eaf.get_annotation_data_for_tier(attributes["PARENT_REF"])
            own = sorted(eaf.get_annotation_data_for_tier(name))
            assert all(any(a <= start < end <= b for a, b, _ in above) for start, end, _ in own)
            assert all(first[1] <= second[0] for first, second in pairwise(own))
