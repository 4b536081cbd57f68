"""Fuzz one reader of HTK's formats or of our own. Any exception but an XlingualError is a fault.

    python tests/fuzz/fuzz_text.py PARSER [-max_total_time=45 and other options of libFuzzer]

Needs atheris. A failing input is saved in the working folder; give its name as the last argument to run it again.
"""

import atexit
import io
import random
import re
import shutil
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["xlingual"], enable_loader_override=False):
    from xlingual.errors import XlingualError
    from xlingual.formats import lexicon, plugin
    from xlingual.formats.annotations import ctm
    from xlingual.formats.audio import recording as audio
    from xlingual.formats.htk import config, hmm_list, label_search, labels, parameters, script
    from xlingual.formats.htk.mmf import lexer as mmf_lexer
    from xlingual.formats.htk.mmf import reader as mmf
    from xlingual.formats.htk.mmf.writer import MmfWriter
    from xlingual.formats.native import front_end, mapping
    from xlingual.frontend import standard_front_end

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from htk_files import DATA

BASE = mmf.read_definitions([DATA / "accept/base.mmf"])
NOISE = np.random.default_rng(0).normal(0, 1000, 2000).astype(np.float32)
EXTREMES = b'0 1 2 3 -1 0.5 1e-29 1e29 1e999 nan 32767 99999999999999999999 "" T null'.split()
TRANSFORM = b"""~b "c" <MMFIDMASK> * <PARAMETERS> MIXBASE <NUMCLASSES> 2
<CLASS> 1 {a.state[2].mix[1-2]} <CLASS> 2 {(b,?).state[2]}
~a "t" <ADAPTKIND> BASE <BASECLASS> ~b "c" <XFORMSET> <XFORMKIND> CMLLR <NUMXFORMS> 1
<LINXFORM> 1 <VECSIZE> 13 <LOGDET> 0 <BLOCKINFO> 1 1 %b
<XFORMWGTSET> <CLASSXFORM> 1 1 <CLASSXFORM> 2 0""" % (b"<BLOCK> 1 <XFORM> 1 1 2" * 13)
STREAMS = b"""~o <STREAMINFO> 2 2 1 <MFCC_0>
<INPUTXFORM> <MMFIDMASK> * <MFCC_0> <LINXFORM> <VECSIZE> 3 <BLOCKINFO> 1 3 <BLOCK> 1 <XFORM> 3 3 1 0 0 0 1 0 0 0 1
~m "p1" <MEAN> 1 0 <VARIANCE> 1 1 ~m "p2" <MEAN> 1 1 <VARIANCE> 1 1
~h "a" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 <NUMMIXES> 1 2 <SWEIGHTS> 2 1 0.5
<STREAM> 1 <MEAN> 2 0 0 <INVCOVAR> 2 1 0 1 <STREAM> 2 <TMIX> "p" 0.5*2 <TRANSP> 3 0 1 0 0 0.5 0.5 0 0 0 <ENDHMM>"""
TABLE = b"""# xlingual mapping, version 1
target\tstate\tsource\tsource_phone\tsource_state\tweight\tframes
a\t1\teng\tb\t2\t0.5\t9"""


def samples(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(DATA.glob(pattern))]


def written(model, binary):
    writer = MmfWriter(model, binary)
    return b"".join([writer.options, *writer.macros, *writer.hmms])


def read_model(path):
    written(mmf.read_mmf(path), binary=False)


def read_large_model(path):
    mmf_lexer.LARGE = 0
    mmf.read_mmf(path)


def read_labels(path):
    label_search.LabelSearch(path).find("d/spk1/u1.wav")
    for alignment in labels.read_mlf(path).values():
        labels.label_lines(alignment, "state" if alignment.states else "phone")


def run(chain):
    frames = chain.cepstra(NOISE, 8000)
    for stage in chain.stages:
        frames = stage(frames)


def archive():
    np.savez(buffer := io.BytesIO(), **{"xlingual.header": np.array('{"version": 1}'), "means": np.eye(2)})
    return buffer.getvalue()


# Each reader, and the inputs that the search starts from.
MODELS = [STREAMS, written(mmf.build_model(BASE, ""), True), *samples("accept/*.mmf")]
PARSERS = {
    "mmf": (read_model, MODELS),
    "mmf_large": (read_large_model, [written(mmf.build_model(BASE, ""), False)]),
    "transform": (lambda path: mmf.build_model(BASE, path, transform=mmf.read_transform(path)), [TRANSFORM]),
    "mlf": (
        read_labels,
        [*samples("mlf/*.mlf"), b'#!MLF!#\n"u.rec"\n0 1 s2 -1 a -2 w\n1 2 s3\n.\n"v.rec"\n0 1 a[2]\n.'],
    ),
    "config": (lambda path: run(config.read_config([path]).front_end()), samples("feat/cfg/*")),
    "script": (script.read_script, [b'a=b.mfc[1,2]\n"c d.wav"\ne.wav f.mfc\n']),
    "hmm_list": (hmm_list.read_hmm_list, [b'a\n"\\305\\231"\na-b+c a\n']),
    "parameters": (parameters.read_parameters, [b"\0\0\0\5\0\1\x86\xa0\0\2\x04\x06?\x80\0\0\0\0\0\0\0\1"]),
    "lexicon": (
        lexicon.read_lexicon,
        [b'a(2) [A] 0.5 "b" \\101\n', b"word,ipa\na,/b c/\n", b"a\t1\t0.1\t1\t1\tB # c d\n"],
    ),
    "ctm": (ctm.read_ctm, [b";; c\nu 1 0.0 0.5 a 0.9\nu B 0.5 0.5 b 1\n"]),
    "mapping": (mapping.read_mapping, [TABLE, b"a b c\n", b'target;source\n"a";b\n']),
    "confusion": (mapping.read_confusion, [TABLE]),
    "front_end": (
        lambda path: run(front_end.read_front_end(path)),
        [front_end.describe(standard_front_end()).encode()],
    ),
    "plugin": (plugin.read_plugin, [archive()]),
    "audio": (lambda path: audio.Recording(str(path)).samples(16000), [data[:400] for data in samples("wav/u1*")]),
}


def mutate(data, max_size, seed):
    """Half the time, change whole words: a file with a wrong byte seldom gets past its first line."""
    chance, words = random.Random(seed), re.split(rb"(\s+)", data)
    if chance.random() < 0.5:
        return atheris.Mutate(data, max_size)
    first, other = chance.randrange(len(words)), chance.randrange(len(words))
    if chance.random() < 0.6:
        words[first & ~1] = chance.choice(EXTREMES) + b"," * words[first & ~1].endswith(b",")
    else:
        words[first : first + chance.randrange(6)] = words[other : other + chance.randrange(12)]
    return b"".join(words)[:max_size]


def main(parsers, usage):
    if len(sys.argv) < 2 or sys.argv[1] not in parsers:
        sys.exit(f"{usage}\nPARSER is one of {', '.join(parsers)}.")
    (reader, seeds), scratch = parsers[sys.argv[1]], Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, scratch)
    for folder in ("seeds", "inputs"):
        (scratch / folder).mkdir()
    for number, seed in enumerate(seeds):
        (scratch / "seeds" / str(number)).write_bytes(seed)

    def read(data):
        (path := scratch / "inputs" / "input").write_bytes(data)
        with suppress(XlingualError):
            reader(path)

    warnings.simplefilter("ignore")
    corpus = [str(scratch / "seeds")] if all(option.startswith("-") for option in sys.argv[2:]) else []
    atheris.Setup(
        [sys.argv[0], "-rss_limit_mb=1500", "-timeout=20", *sys.argv[2:], *corpus], read, custom_mutator=mutate
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(PARSERS, __doc__)
