"""Fuzz one parser of Kaldi's, MFA's or Praat's files. Any exception but XlingualError is a fault.

    python tests/fuzz/fuzz_kaldi.py PARSER CORPUS_FOLDER -max_total_time=60 -timeout=10 -rss_limit_mb=2000

The corpus folder is seeded with files of a tiny system. Run it without arguments to list the parsers.
"""

import logging
import sys
import tempfile
import warnings
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["xlingual"], exclude=["xlingual.scorer", "xlingual.recognition.search"]):
    from xlingual.alignment import Alignment, Tier
    from xlingual.errors import XlingualError
    from xlingual.formats import mfa
    from xlingual.formats.annotations.alignments import read_alignments, write_alignments
    from xlingual.formats.corpus import read_corpus
    from xlingual.formats.kaldi.config import mfcc_options, option_text
    from xlingual.formats.kaldi.lang import read_lang
    from xlingual.formats.kaldi.tables import read_table, write_table
    from xlingual.formats.models import read_front_end, read_model, write_model
    from xlingual.mixtures import Mixtures
    from xlingual.model.hmm import monophones
    from xlingual.model.tree import Question, Tree
    from xlingual.tools.convert import convert

TEXT_MDL = (
    """<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 3 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State> </TopologyEntry> </Topology>
<Triples> 4 1 0 0 2 0 0 3 0 0 3 0 1 </Triples> <LogProbs> [ 0 -1 -1 -1 -1 -1 -1 -1 -1 ]
</LogProbs> </TransitionModel> <DIMENSION> 3 <NUMPDFS> 2
"""
    + 2 * "<DiagGMM> <WEIGHTS> [ 1 ]\n<MEANS_INVVARS> [\n 1 2 3 ]\n<INV_VARS> [\n 1 1 1 ]\n</DiagGMM>\n"
)
TEXT_TREE = (
    "ContextDependency 3 1 ToPdf SE 1 [ 1 2 ] { CE 0 TE 2 3 ( CE 1 NULL SE 0 [ 0 ] { CE 0 CE 1 } ) } "
    "EndContextDependency"
)
SHORT_TEXTGRID = '"ooTextFile" "TextGrid" 0 1 <exists> 2 "TextTier" "t" 0 1 1 0.5 "x" "IntervalTier" "a" 0 1 1 0 1 "b"'


def lay_out(root):
    """Sound files of every kind, of which a run replaces one."""
    front_end = replace(mfa.FRONT_END, source=replace(mfa.FRONT_END.cepstra, count=1))
    mixtures = Mixtures.untied(np.arange(6), np.ones(6), np.eye(6), np.ones((6, 6)))
    model = monophones(front_end, ["a", "sil"], mixtures)
    roots = {name: hmm.states for name, hmm in model.hmms.items()}
    model = replace(model, tree=Tree(roots | {"a": (Question("left", frozenset([None]), 1, 0), 1, 2)}))
    write_model(root / "exp", model, format="kaldi")
    write_model(root / "model.zip", model)
    with zipfile.ZipFile(root / "model.zip") as archive:
        archive.extractall(root)
    (root / "text").mkdir()
    for name, text in {"final.mdl": TEXT_MDL, "tree": TEXT_TREE, "phones.txt": "sil 1\nspn 2\na 3\n"}.items():
        (root / "text" / name).write_text(text)
    tier = Tier(["sil", "a"], np.array([0, 0.04]), np.array([0.04, 0.09]))
    write_alignments(root / "u.TextGrid", {"u": Alignment(tier, tier)})
    convert(root / "u.TextGrid", root / "ali", format="kaldi", model=root / "exp")
    write_table(f"ark,t:{root}/ali.ark", read_table(root / "ali/ali.1.gz"))
    matrices = {"a": np.eye(9, 2, dtype="f4"), "b": np.eye(9, 2, dtype="f4"), "c": np.eye(2)}
    tables = [matrices, {"a": np.ones(3), "b": np.ones(1)}, {"a": np.arange(3)}, {"a": [[(1, 0.5)], []], "b": [[]]}]
    for index, table in enumerate(tables):
        for form, compress in [("ark", False), ("ark,t", False), ("ark", True)]:
            write_table(f"{form}:{root}/seed{index}{form}{compress}", table, compress=compress)
    write_table(f"ark,scp:{root}/data/x.ark,{root}/data/feats.scp", matrices)
    (root / "data/feats.scp").write_text("a x.ark:2[0:3,1:1]\nb x.ark:2[:]\nc x.ark:2\n")
    (root / "data/segments").write_text("a r 0 1\nb r 1.5 -1\n")
    (root / "full.conf").write_text("\n".join(option_text(*pair) for pair in mfcc_options(front_end.cepstra).items()))
    (root / "short").write_text(SHORT_TEXTGRID)


def through_scp(root):
    # Only files inside the scratch folder may be named.
    if b"/" not in (data := (root / "data/feats.scp").read_bytes()) and b"\\" not in data and b"\x1f\x8b" not in data:
        list(read_table(root / "data/feats.scp"))


def through_conf(root):
    cepstra = read_front_end(root / "exp/conf/mfcc.conf").cepstra
    cepstra(np.arange(900, dtype="f4") % 50, cepstra.sample_rate)


def through_textgrid(root):
    write_alignments(root / "out.TextGrid", dict(list(read_alignments(root / "u.TextGrid").items())[:1]))


# For each parser: the file that is replaced, what then reads it, and the patterns of further seeds.
PARSERS = {
    "ark": ("x.ark", lambda root: list(read_table(root / "x.ark")), "seed*"),
    "scp": ("data/feats.scp", through_scp),
    "segments": ("data/segments", lambda root: read_corpus(root / "data").durations()),
    "mdl": ("exp/final.mdl", lambda root: read_model(root / "exp")),
    "mdl-text": ("text/final.mdl", lambda root: read_model(root / "text")),
    "tree": ("exp/tree", lambda root: read_model(root / "exp")),
    "tree-text": ("text/tree", lambda root: read_model(root / "text")),
    "matrix": ("exp/final.mat", lambda root: read_model(root / "exp")),
    "options": ("exp/splice_opts", lambda root: read_model(root / "exp")),
    "symbols": ("text/phones.txt", lambda root: read_model(root / "text")),
    "topo": ("exp/topo", lambda root: read_lang(root / "exp")),
    "conf": ("exp/conf/mfcc.conf", through_conf, "full.conf"),
    "ali": ("ali.ark", lambda root: read_alignments(root / "ali.ark", model=root / "exp"), "ali/ali.1.gz"),
    "textgrid": ("u.TextGrid", through_textgrid, "short"),
    "mfa-zip": ("model.zip", lambda root: read_model(root / "model.zip")),
    "mfa-meta": ("model/meta.json", lambda root: read_model(root / "model")),
}


def main():
    if len(sys.argv) < 3 or sys.argv[1] not in PARSERS:
        sys.exit(f"{__doc__}\nParsers: {' '.join(PARSERS)}")
    name, read, *patterns = PARSERS[sys.argv[1]]
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    with tempfile.TemporaryDirectory() as scratch:
        root, corpus = Path(scratch, "a", "b", "c"), Path(sys.argv[2])
        lay_out(root)
        if not corpus.is_file():
            corpus.mkdir(parents=True, exist_ok=True)
            for seed in (file for pattern in (name, *patterns) for file in root.glob(pattern)):
                (corpus / seed.name).write_bytes(seed.read_bytes())

        def attempt(data):
            (root / name).write_bytes(data)
            with suppress(XlingualError):
                read(root)

        atheris.Setup([sys.argv[0], *sys.argv[2:]], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
