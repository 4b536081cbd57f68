"""Each job as a command of ours, the command of its peer, and a comparison of what the two wrote in out/."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from inputs import Inputs, kaldi_scripts, write
from measure import PYTHON

from xlingual.base.clock import Clock
from xlingual.formats.encoders import find_encoder
from xlingual.formats.htk.parameters import read_parameters
from xlingual.formats.kaldi.tables import read_table
from xlingual.formats.native.front_end import write_front_end
from xlingual.frontend import FrontEnd
from xlingual.tools import api

BEAMS = (20, 30, 40, 50, 60, 80, 100, 125, 150, 200, 250, 400)
SAFE = 0.999  # the share of frames that a beam must leave with the labels of a search without one


class Verdict(NamedTuple):
    agrees: bool
    evidence: str


class Race(NamedTuple):
    """`compare` takes what our command and the peer's printed. The time of `apart` is not counted against us."""

    ours: str
    theirs: str
    compare: Callable[[str, str], Verdict]
    apart: str = ""


class Job(NamedTuple):
    title: str
    peer: str
    installed: bool
    race: Callable[[Inputs, bool], Race]  # takes the inputs, and whether the peer is installed


def _frame_labels(path: Path, **options) -> dict[str, np.ndarray]:
    found = {}
    for key, alignment in api.read_alignments(path, **options).items():
        starts, ends = alignment.phones.frames(Clock())
        found[key] = np.repeat(alignment.phones.labels, ends - starts)
    return found


def _share_alike(first: dict[str, np.ndarray], second: dict[str, np.ndarray]) -> float:
    same = sum((own == second[key]).sum() for key, own in first.items() if len(second.get(key, ())) == len(own))
    return same / sum(map(len, first.values()))


def _labels_agree(inputs: Inputs, peer: str, least: float, note: str, *_: str, **options) -> Verdict:
    share = _share_alike(_frame_labels(inputs.work / "out/ours.mlf"), _frame_labels(inputs.work / peer, **options))
    return Verdict(share >= least, f"{share:.2%} of frames alike; {note}")


def _numbers_agree(pairs, tolerance: float, spread=np.max) -> Verdict:
    """The tolerance is in standard deviations of the peer's numbers."""
    worst = max(spread(np.abs(ours - theirs)) / theirs.std() for ours, theirs in pairs)
    return Verdict(worst <= tolerance, f"{spread.__name__} difference {worst:.0e} SD")


def _htk_model(inputs: Inputs) -> str:
    model = inputs.htk_model(2000)
    return f"-C {inputs.configs()}/stored.cfg -H {model}/macros -H {model}/hmmdefs"


def _our_speech(inputs: Inputs) -> str:
    return f"--model {inputs.htk_model(2000)} -S {inputs.htk_features()}/features.scp"


def _safe_beam(inputs: Inputs, name: str, hvite: Callable[[str, int], str]) -> int:
    """The narrowest beam that is safe on an eighth of the speech."""

    def labels(beam: int) -> dict[str, np.ndarray]:
        inputs.shell(hvite("sample.scp", beam) + " || echo '#!MLF!#' > out/peer.mlf")
        return _frame_labels(inputs.work / "out/peer.mlf")

    found = inputs.work / f"{name}.beam"
    if not found.exists():
        exact = labels(0)
        write(found, [next((beam for beam in BEAMS if _share_alike(exact, labels(beam)) >= SAFE), 0)])
    return int(found.read_text())


def _against_hvite(command: str, inputs: Inputs, installed: bool) -> Race:
    model, labels = inputs.htk_model(2000), inputs.labels()
    transcripts = f"-I {labels}/phones.mlf" if command == "align" else ""
    task = f"-a {transcripts}" if transcripts else f"-w {labels}/loop.slf"

    def hvite(script: str, beam: int) -> str:
        files = f"-S {inputs.htk_features()}/{script} -l '*' -i out/peer.mlf {model}/dict {model}/hmmlist"
        return f"HVite {_htk_model(inputs)} {task} -t {beam} {files}"

    beam = _safe_beam(inputs, command, hvite) if installed else 0
    return Race(
        f"xlingual {command} {_our_speech(inputs)} {transcripts or '--free-loop --no-adapt'} --out out/ours.mlf",
        hvite("features.scp", beam),
        partial(_labels_agree, inputs, "out/peer.mlf", 0.99, f"HVite -t {beam}"),
    )


def _kaldi_model(inputs: Inputs, gaussians: int, installed: bool) -> str:
    return inputs.kaldi_model(gaussians) if installed else inputs.htk_model(gaussians)


def _kaldi_alignment(gaussians: int, inputs: Inputs, installed: bool) -> Race:
    model, data = _kaldi_model(inputs, gaussians, installed), inputs.kaldi_features()
    lexicon = f"{inputs.audio('train')}/lexicon.txt"
    # The scales and beams of steps/align_si.sh.
    options = "--transition-scale=1.0 --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40"
    return Race(
        f"xlingual align --model {model} --data {data} --lexicon {lexicon} --out out/ours.mlf",
        f"compile-train-graphs {model}/tree {model}/final.mdl recipe/data/lang/L.fst ark:recipe/text.int ark:- |"
        f"gmm-align-compiled {options} {model}/final.mdl ark:- scp:{data}/feats.scp ark:out/peer.ark",
        partial(_labels_agree, inputs, "out/peer.ark", 0.95, "Kaldi scales transitions", model=inputs.work / model),
    )


def _reestimation(inputs: Inputs, _: bool) -> Race:
    def compare(ours: str, theirs: str) -> Verdict:
        found = [float(re.findall(r"per frame\W+?(-[\d.e+]+)", text)[-1]) for text in (ours, theirs)]
        return Verdict(abs(found[0] - found[1]) < 0.01, "log-likelihood {:.3f} and {:.3f}".format(*found))

    labels, script = f"-I {inputs.labels()}/phones.mlf", f"-S {inputs.htk_features()}/features.scp"
    return Race(
        f"xlingual train {_our_speech(inputs)} {labels} --iterations 1 --out out/ours",
        f"mkdir -p out/peer; HERest {_htk_model(inputs)} -T 1 -t 250 150 1000 {labels} {script} -M out/peer"
        f" {inputs.htk_model(2000)}/hmmlist",
        compare,
    )


def _likelihoods(inputs: Inputs, installed: bool) -> Race:
    model, data = _kaldi_model(inputs, 8000, installed), inputs.kaldi_features()

    def commands(data: str, ours: str, theirs: str) -> tuple[str, str]:
        return (
            f"xlingual likelihoods --model {model} --data {data} --out ark:{ours}",
            f"gmm-compute-likes {model}/final.mdl scp:{data}/feats.scp ark:{theirs}",
        )

    def compare(*_: str) -> Verdict:
        inputs.shell(f"mkdir -p out/few; head -5 {data}/feats.scp > out/few/feats.scp")
        inputs.shell(";".join(commands("out/few", "out/ours.ark", "out/peer.ark")))
        return _numbers_agree(_archives(inputs), 1e-3)

    return Race(*commands(data, "/dev/null", "/dev/null"), compare)


def _archives(inputs: Inputs):
    tables = (read_table(inputs.work / f"out/{name}.ark") for name in ("ours", "peer"))
    return ((ours, theirs) for (_, ours), (_, theirs) in zip(*tables, strict=True))


def _hcopy(kind: str, inputs: Inputs, _: bool) -> Race:
    config, data = f"{inputs.configs()}/{kind}.cfg", inputs.audio("train")
    rows = [line.split(maxsplit=1) for line in inputs.lines(f"{data}/wav.scp")]
    write(inputs.work / "out/hcopy.scp", (f'"{path}" out/peer/{key}.htk' for key, path in rows))

    def compare(*_: str) -> Verdict:
        files = ([inputs.work / f"out/{side}/{key}.htk" for side in ("ours", "peer")] for key, _ in rows)
        return _numbers_agree(([read_parameters(file).frames for file in pair] for pair in files), 0.01)

    return Race(
        f"xlingual features -C {config} --data {data} --out out/ours",
        f"mkdir -p out/peer; HCopy -C {config} -S out/hcopy.scp",
        compare,
    )


def _kaldi_mfcc(dither: int, inputs: Inputs, _: bool) -> Race:
    config, data = f"out/dither{dither}.conf", inputs.audio("train")
    write(inputs.work / config, ["--use-energy=false", f"--dither={dither}"])
    spread = np.mean if dither else np.max  # Kaldi's dither is random
    return Race(
        f"xlingual features -C {config} --data {data} --out ark:out/ours.ark",
        f"compute-mfcc-feats --config={config} scp:{data}/wav.scp ark:out/peer.ark",
        lambda *_: _numbers_agree(_archives(inputs), 0.05 if dither else 0.01, spread),
    )


def _encoder(inputs: Inputs, _: bool) -> Race:
    data, script = inputs.audio("dev"), shlex.quote(str(Path(__file__).resolve().with_name("torch_encoder.py")))
    write_front_end(inputs.work / "out", FrontEnd(find_encoder("openai/whisper-base")))
    return Race(
        f"xlingual features -C out/frontend.json --data {data} --out ark:out/ours.ark",
        f"{shlex.quote(_TORCH)} {script} {data} out/peer.ark",
        lambda *_: _numbers_agree(_archives(inputs), 0.05, np.mean),  # ours are rounded to 8 bits
    )


def _large_mmf(inputs: Inputs, _: bool) -> Race:
    folder = inputs.large_mmf()

    def compare(*_: str) -> Verdict:
        models = [api.read_model(inputs.work / f"out/{side}.mmf") for side in ("ours", "peer")]
        states = [[state for name in sorted(model.hmms) for state in model.hmms[name].states] for model in models]
        return _numbers_agree([[np.hstack(m.mixtures.moments())[s] for m, s in zip(models, states, strict=True)]], 1e-5)

    return Race(
        f"xlingual convert {folder}/large.mmf out/ours.mmf",
        f"HHEd -H {folder}/large.mmf -w out/peer.mmf {folder}/nothing.hed {folder}/hmmlist",
        compare,
        f"{PYTHON} -c 'import gc, os; gc.disable(); import xlingual.tools.convert;"
        " from xlingual.formats.htk.mmf import numbers, parser; os._exit(0)'",
    )


def _confusion(inputs: Inputs, _: bool) -> Race:
    def compare(*_: str) -> Verdict:
        theirs = pd.read_csv(inputs.work / "out/peer.tsv", sep="\t", index_col=0, keep_default_na=False)
        ours = api.read_confusion(inputs.work / "out/ours.tsv")
        table = theirs.loc[[unit.phone for unit in ours.targets], [unit.phone for unit in ours.sources]]
        return Verdict(
            np.array_equal(table, ours.counts), f"{np.abs(table - ours.counts).sum().sum():.0f} frames differ"
        )

    folder, script = inputs.ctms(), shlex.quote(str(Path(__file__).resolve().with_name("pandas_confusion.py")))
    return Race(
        f"xlingual confuse --ref {folder}/align.ctm --hyp {folder}/decode.ctm --out out/ours.tsv",
        f"{PYTHON} {script} {folder}/align.ctm {folder}/decode.ctm out/peer.tsv",
        compare,
    )


def _transfer(inputs: Inputs, installed: bool) -> Race:
    return Race(
        f"{inputs.transfer} --data {inputs.audio('train_10m')} --out out/ours",
        f"""cd {inputs.recipe() if installed else "."}; . ./path.sh; rm -rf exp
        steps/train_mono.sh --nj 1 data/train data/lang exp/mono
        steps/align_si.sh --nj 1 data/train data/lang exp/mono exp/ali
        steps/train_deltas.sh 300 1500 data/train data/lang exp/ali exp/tri""",
        lambda *_: Verdict(True, "not compared: the methods differ"),
    )


_HTK = shutil.which("HVite") is not None
_KALDI = shutil.which("gmm-align-compiled") is not None and (kaldi_scripts() / "steps").is_dir()
_TORCH = os.environ.get("TORCH_PYTHON", sys.executable if find_spec("torch") else "")
_ALIGNER = "compile-train-graphs, gmm-align-compiled"
JOBS = {
    "loop": Job("Phone loop, 2,000 Gaussians", "HVite", _HTK, partial(_against_hvite, "decode")),
    "align": Job("Forced alignment, 2,000 Gaussians", "HVite", _HTK, partial(_against_hvite, "align")),
    "align-1000": Job("Forced alignment, 1,000 Gaussians", _ALIGNER, _KALDI, partial(_kaldi_alignment, 1000)),
    "align-8000": Job("Forced alignment, 8,000 Gaussians", _ALIGNER, _KALDI, partial(_kaldi_alignment, 8000)),
    "train": Job("One re-estimation pass, 2,000 Gaussians", "HERest", _HTK, _reestimation),
    "likelihoods": Job("State likelihoods, 8,000 Gaussians", "gmm-compute-likes", _KALDI, _likelihoods),
    "mfcc": Job("MFCC", "HCopy", _HTK, partial(_hcopy, "mfcc")),
    "plp": Job("PLP", "HCopy", _HTK, partial(_hcopy, "plp")),
    "kaldi-mfcc": Job("MFCC", "compute-mfcc-feats", _KALDI, partial(_kaldi_mfcc, 1)),
    "kaldi-mfcc-plain": Job("MFCC without dither", "compute-mfcc-feats", _KALDI, partial(_kaldi_mfcc, 0)),
    "encoder": Job("Four layers of whisper-base, 10 minutes", "torch", bool(_TORCH), _encoder),
    "mmf": Job("Load and save a 50 MB text MMF, imports apart", "HHEd", _HTK, _large_mmf),
    "confuse": Job("Confusion matrix, two CTMs of a million lines", "a pandas merge", True, _confusion),
    "transfer": Job("`transfer`, 10 minutes", "train_mono.sh, align_si.sh, train_deltas.sh", _KALDI, _transfer),
}
