"""The benchmark's inputs. Each is made on first use and then kept in the working folder."""

import math
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path

import measure
import numpy as np
from large_inputs import large_ctm, large_lexicon

from xlingual.corpus.speech import Speech
from xlingual.tools import api
from xlingual.training.baum_welch import reestimate
from xlingual.training.estimation import split

KALDI_RECIPE = Path(__file__).resolve().parent.parent / "kaldi"
CONFIG = """SOURCEFORMAT = WAV
SOURCERATE = 625
TARGETRATE = 100000
WINDOWSIZE = 250000
USEHAMMING = T
NUMCHANS = 26
NUMCEPS = 12
SAVEWITHCRC = F
"""
KINDS = {"mfcc": "MFCC_0", "plp": "PLP_0\nUSEPOWER = T", "model": "MFCC_0_D_A_Z"}
CTM_LINES = 1_000_000
LARGE_MMF_GAUSSIANS = 44_000


def kept(make: Callable[..., None]) -> Callable[..., str]:
    """The method fills a folder named after it and its arguments, once. Calling it gives that name."""

    @wraps(make)
    def folder(self: Inputs, *arguments: object) -> str:
        name = "_".join(map(str, (make.__name__, *arguments)))
        done = self.work / f".{name}.done"
        if not done.exists():
            (self.work / name).mkdir(exist_ok=True)
            make(self, self.work / name, *arguments)
            done.touch()
        return name

    return folder


def write(path: Path, lines) -> None:
    path.write_text("".join(f"{line}\n" for line in lines))


@dataclass(frozen=True)
class Inputs:
    """`corpus` is a folder from egs/russian/prepare.py. Names are relative to `work`, where all commands run."""

    corpus: Path
    work: Path
    sources: tuple[Path, ...]

    def shell(self, command: str) -> measure.Cost:
        return measure.run(command, self.work)

    def lines(self, name: str | Path) -> list[str]:
        return (self.work / name).read_text().splitlines()

    @kept
    def configs(self, folder: Path) -> None:
        for name, kind in KINDS.items():
            (folder / f"{name}.cfg").write_text(f"{CONFIG}TARGETKIND = {kind}\n")
        write(folder / "stored.cfg", ["SOURCEFORMAT = HTK", "ALLOWCXTEXP = F"])
        write(folder / "mfcc.conf", ["--use-energy=false", "--dither=0"])

    @kept
    def audio(self, folder: Path, part: str, times: int = 1) -> None:
        """A data folder that holds each utterance so many times, under new ids."""
        for name in ("wav.scp", "text", "phone_text", "utt2spk"):
            rows = sorted(self.lines(self.corpus / part / name))
            write(folder / name, (f"{copy:03}-" * (times > 1) + row for copy in range(times) for row in rows))
        (folder / "lexicon.txt").write_bytes((self.corpus / "lexicon.txt").read_bytes())

    @kept
    def one_sentence(self, folder: Path) -> None:
        for name in ("wav.scp", "text"):
            write(folder / name, self.lines(f"{self.audio('test')}/{name}")[:1])

    @kept
    def htk_features(self, folder: Path) -> None:
        self.shell(f"xlingual features -C {self.configs()}/model.cfg --data {self.audio('train')} --out {folder.name}")
        write(folder / "sample.scp", self.lines(folder / "features.scp")[::8])

    @kept
    def kaldi_features(self, folder: Path) -> None:
        table = f"ark,scp:{folder.name}/feats.ark,{folder.name}/feats.scp"
        self.shell(f"xlingual features -C {self.configs()}/model.cfg --data {self.audio('train')} --out {table}")
        write(folder / "text", self.lines(f"{self.audio('train')}/text"))

    @kept
    def htk_model(self, folder: Path, gaussians: int) -> None:
        """Monophones in 39 dimensions, grown by doubling."""
        corpus = api.read_corpus(self.corpus / "train", self.corpus / "lexicon.txt")
        if gaussians <= 500:
            front_end = api.read_front_end(self.work / self.configs() / "model.cfg")
            model = api.train(corpus.subset(corpus.sample(300)), model=front_end, gaussians=2).model
        else:
            model = api.read_model(self.work / self.htk_model(gaussians // 2))
        model = grown(model, gaussians)
        api.write_model(folder, reestimate(model, Speech(corpus, model.front_end), 1).model)

    @kept
    def labels(self, folder: Path) -> None:
        """The phones of the speech with its pauses marked, as HTK's tools want them, and a phone loop."""
        model, data = self.htk_model(2000), self.audio("train")
        self.shell(
            f"xlingual align --model {model} --data {data} --lexicon {data}/lexicon.txt --out {folder.name}/timed.mlf;"
            f"xlingual decode --model {model} --data {self.one_sentence()} --out - --network-out {folder.name}/loop.slf"
        )
        rows = (row.split() for row in self.lines(folder / "timed.mlf"))
        write(folder / "phones.mlf", (row[2] if len(row) > 2 else row[0].replace(".rec", ".lab") for row in rows))

    @kept
    def aligned(self, folder: Path, part: str, times: int) -> None:
        """The phones of `audio` with their times."""
        if times > 1:
            rows = self.lines(f"{self.aligned(part, 1)}/phones.ctm")
            write(folder / "phones.ctm", (f"{copy:03}-{row}" for copy in range(times) for row in rows))
            return
        data = self.audio(part)
        speech = f"--data {data} --lexicon {data}/lexicon.txt --no-refine"
        self.shell(f"xlingual align --model {self.htk_model(2000)} {speech} --out {folder.name}/phones.ctm")

    @kept
    def queries(self, folder: Path) -> None:
        write(folder / "words.txt", (line.split()[0] for line in self.lines(self.corpus / "lexicon.txt")[::100]))

    @kept
    def plug_ins(self, folder: Path) -> None:
        speech = f"--data {self.audio('train_2m')} --alignment {self.aligned('train_2m', 1)}/phones.ctm"
        phones = shlex.quote(str(self.corpus / "phones.tsv"))
        self.shell(f"xlingual mpcca train {speech} --phones {phones} --out {folder.name}/mpcca.npz")
        self.shell(f"xlingual gpdm train {speech} --out {folder.name}/gpdm.npz")

    @kept
    def large(self, folder: Path) -> None:
        large_lexicon(folder / "lexicon.txt", self.corpus / "lexicon.txt")
        large_ctm(folder / "phones.ctm")

    @kept
    def recipe(self, folder: Path) -> None:
        """A Kaldi recipe's folder, with data/lang, and the features of ten minutes in data/train."""
        for name in ("steps", "utils"):
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(kaldi_scripts() / name)
        local, data = shlex.quote(str(KALDI_RECIPE)), f"../{self.audio('train_10m')}"
        self.shell(
            f"""cd {folder.name}; cp {local}/path.sh .; . ./path.sh; mkdir -p conf data/train
            cp ../{self.configs()}/mfcc.conf conf; cp {data}/{{wav.scp,text,utt2spk}} data/train
            {local}/local/prepare_dict.sh {data}/lexicon.txt data/dict
            utils/prepare_lang.sh --position-dependent-phones false data/dict '<unk>' data/tmp data/lang
            utils/utt2spk_to_spk2utt.pl data/train/utt2spk > data/train/spk2utt
            steps/make_mfcc.sh --nj 1 data/train; steps/compute_cmvn_stats.sh data/train
            utils/sym2int.pl -f 2- data/lang/words.txt ../{self.audio("train")}/text > text.int"""
        )

    @kept
    def kaldi_model(self, folder: Path, gaussians: int) -> None:
        lang = f"{self.recipe()}/data/lang"
        self.shell(f"xlingual convert {self.htk_model(gaussians)} {folder.name} --lang {lang}")

    @kept
    def large_mmf(self, folder: Path) -> None:
        model = grown(api.read_model(self.work / self.htk_model(8000)), LARGE_MMF_GAUSSIANS)
        api.write_model(folder / "large.mmf", model)
        write(folder / "hmmlist", model.hmms)
        write(folder / "nothing.hed", [])

    @kept
    def ctms(self, folder: Path) -> None:
        """The alignment and the recognition of the speech, each repeated under new ids to a million lines."""
        speech = f"--model {self.htk_model(2000)} -S {self.htk_features()}/features.scp -I {self.labels()}/phones.mlf"
        for command in ("align", "decode"):
            self.shell(f"xlingual {command} {speech} --out {folder.name}/{command}.mlf")
        found = {name: api.read_alignments(folder / f"{name}.mlf") for name in ("align", "decode")}
        copies = math.ceil(CTM_LINES / min(sum(len(a.phones) for a in side.values()) for side in found.values()))
        for name, side in found.items():
            rows = [
                f"{key} 1 {start:.2f} {end - start:.2f} {label}"
                for key, a in side.items()
                for start, end, label in zip(a.phones.starts, a.phones.ends, a.phones.labels, strict=True)
            ]
            write(folder / f"{name}.ctm", (f"{copy:02}-{row}" for copy in range(copies) for row in rows))

    @property
    def transfer(self) -> str:
        """The command, less its data and its output."""
        sources = " ".join(f"--source {shlex.quote(str(source))}" for source in self.sources)
        return f"xlingual transfer {sources} --lexicon {self.audio('train_10m')}/lexicon.txt"

    @kept
    def transferred(self, folder: Path) -> None:
        self.shell(f"{self.transfer} --data {self.audio('train_10m')} --out {folder.name}")


def grown(model, gaussians: int):
    sizes = np.diff(np.linspace(0, gaussians, model.state_count + 1).round().astype(np.int64))
    return replace(model, streams=(split(model.mixtures, sizes),))


def kaldi_scripts() -> Path:
    return Path(os.environ.get("KALDI_SCRIPTS") or Path(os.environ.get("KALDI_ROOT", "")) / "egs/wsj/s5")
