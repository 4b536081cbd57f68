"""What each page of the manual takes the reader to have, what it has them do by hand, and what must come of it."""

import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from field_files import annotations, assert_sound_eaf, open_eaf
from tones import write_speaker

from xlingual.formats.kaldi.tables import read_table
from xlingual.tools import api

RUSSIAN = Path("demo/russian")
LEXICON = RUSSIAN / "lexicon.txt"


def figures(pattern, printed):
    return [float(figure) for figure in re.findall(pattern, printed)]


def agreement(first, second):
    """The share of frames that two folders of alignments give to the same phone."""

    def by_frame(folder):
        tiers = [alignment.phones for alignment in api.read_alignments(folder).values()]
        return np.concatenate([np.repeat(t.labels, np.rint((t.ends - t.starts) * 100).astype(int)) for t in tiers])

    return (by_frame(first) == by_frame(second)).mean()


class Scene:
    """A working folder with `demo` and `egs`, which is enough for a page that has no scene of its own.

    A check may depend on `reader.could_not`: such a page ends as skipped, with the commands named.
    """

    def lay_out(self, monkeypatch):
        pass

    def before(self, command, reader):
        pass

    def check(self, reader):
        pass


class Readme(Scene):
    def lay_out(self, monkeypatch):
        """Recordings with their transcripts beside them, and a word list in IPA."""
        Path("recordings").mkdir()
        for utterance in api.read_corpus(RUSSIAN / "dev").utterances[:3]:
            shutil.copy(utterance.signal.path, "recordings")
            Path(f"recordings/{utterance.id}.txt").write_text(" ".join(utterance.words))
        ipa = dict(map(str.split, (RUSSIAN / "phones.tsv").read_text().splitlines()))
        entries = map(str.split, LEXICON.read_text().splitlines())
        Path("words.txt").write_text("".join(f"{word} {' '.join(map(ipa.get, way))}\n" for word, *way in entries))


class Fieldwork(Scene):
    """The test takes the place of the person at ELAN."""

    def before(self, command, reader):
        if command.text.startswith("cp draft") and not reader.could_not("xlingual transfer"):
            self.type_the_draft()
            self.by_hand = self.shorten_a_phone()

    def type_the_draft(self):
        recipe = runpy.run_path("egs/field/prepare.py")
        rows = recipe["record"](Path("again.m4a"), api.read_corpus(RUSSIAN / "dev").utterances[:2])
        draft = open_eaf("draft/story.eaf")
        for tier in {"confidence", "phones", "utterances"} & draft.tiers.keys():
            draft.remove_all_annotations_from_tier(tier)
        for start, end, text in rows:
            draft.add_annotation("utterances", round(1000 * start), round(1000 * end), text)
        self.save(draft, "draft/story.eaf")

    def shorten_a_phone(self):
        aligned = open_eaf("round1/morning.eaf")
        first, last, _, _ = list(aligned.tiers["phones"][0].values())[3]
        aligned.timeslots[last] -= 7
        self.save(aligned, "round1/morning.eaf")
        return aligned.timeslots[first] / 1000, aligned.timeslots[last] / 1000

    def save(self, eaf, path):
        Path(path).unlink()
        eaf.to_file(path)

    def check(self, reader):
        if reader.could_not("xlingual transfer"):
            return
        for name in ("morning.eaf", "evening.eaf"):
            assert annotations(Path("field/recordings", name)).items() < annotations(Path("round2", name)).items()
            assert_sound_eaf(Path("round2", name))
        table = pd.read_csv("phones.csv")
        assert set(table.file) == {"morning", "evening", "story"}
        assert self.by_hand in zip(table.start, table.end, strict=True)
        medians = table.groupby("phone").duration.median()
        assert 0.03 < medians["ə"] < medians["á"] < 0.2  # stressed vowels are the longer
        assert re.search(r"<b>[5-9]\d%</b>recognition accuracy", Path("russian/report.html").read_text())


class Htk(Scene):
    def check(self, reader):
        accuracies = figures(r"accuracy ([\d.]+)%", reader.output("^xlingual score --ref"))
        word_errors = figures(r"word errors ([\d.]+)%", reader.output("^xlingual score --level word"))
        assert accuracies[0] > 30
        assert max(word_errors) < 30
        if reader.could_not("^HVite"):
            return
        assert accuracies[0] == pytest.approx(accuracies[1], abs=0.5)
        assert len(word_errors) == 2
        theirs, ours = figures(r"per frame (?:= )?(-\S+)", reader.output("^HERest|^xlingual train"))
        assert ours == pytest.approx(theirs, abs=1e-3)
        assert Path("from-hvite/hmmdefs").is_file()


class Kaldi(Scene):
    def lay_out(self, monkeypatch):
        """The recipe that the tutorial begins in, with four utterances, and a finished one beside it."""
        data, source = Path("data/train"), Path("../source/exp/tri1")
        write_kaldi_data(RUSSIAN / "train", data)
        api.train(data, LEXICON, out=api.ModelOutput(source, "kaldi"), gaussians=1)
        shutil.copytree(source / "conf", "conf")
        shutil.copytree(source / "dict", "data/local/dict")
        api.features(api.read_front_end("conf/mfcc.conf"), data, out=f"ark,scp:{data}/feats.ark,{data}/feats.scp")
        scripts = os.environ.get("KALDI_SCRIPTS")
        if not (scripts and shutil.which("gmm-compute-likes")):
            self.write_lang(source)
            return
        monkeypatch.setenv("PATH", f"{scripts}/utils", prepend=os.pathsep)
        preparation = f"""ln -s {scripts}/steps {scripts}/utils .; echo 'export LC_ALL=C' > path.sh
            utils/prepare_lang.sh --position-dependent-phones false data/local/dict '<unk>' data/local/lang data/lang
            utils/lang/check_phones_compatible.sh data/lang/phones.txt {source}/phones.txt
            utils/utt2spk_to_spk2utt.pl {data}/utt2spk > {data}/spk2utt; steps/compute_cmvn_stats.sh {data}"""
        subprocess.run(["bash", "-euo", "pipefail", "-c", preparation], check=True)

    def write_lang(self, source):
        """The part of prepare_lang.sh's folder that xlingual and arpa2fst read: the symbols and the topology."""
        shutil.copytree(source, "data/lang", ignore=shutil.ignore_patterns("conf", "final.*", "ali.*"))
        words = sorted({line.split()[0] for line in Path("data/local/dict/lexicon.txt").read_text().splitlines()})
        symbols = ["<eps>", *words, "#0", "<s>", "</s>"]
        Path("data/lang/words.txt").write_text("".join(f"{word} {number}\n" for number, word in enumerate(symbols)))

    def check(self, reader):
        assert agreement("exp/transfer", "exp/corrected_ali") == 1
        assert len(dict(read_table("means.txt"))) == len(list(Path("textgrids").glob("*.TextGrid"))) == 4
        if not reader.could_not("^steps/"):
            assert Path("exp/transfer/decode/lat.1.gz").stat().st_size
            assert agreement("exp/transfer", "exp/transfer_ali") > 0.9
            assert Path("exp/sat/final.mdl").exists()


def write_kaldi_data(original, folder):
    """A data folder with absolute paths, of the first four utterances of one of the demo's."""
    folder.mkdir(parents=True)
    lines = (original / "text").read_text().splitlines()[:4]
    keys = [line.split()[0] for line in lines]
    (folder / "text").write_text("".join(f"{line}\n" for line in lines))
    (folder / "wav.scp").write_text("".join(f"{key} {original.resolve() / key}.wav\n" for key in keys))
    (folder / "utt2spk").write_text("".join(f"{key} ru\n" for key in keys))


class Mpcca(Scene):
    def lay_out(self, monkeypatch):
        """One speaker's recordings with their tracks, and a little of another's."""
        for name, count in {"train": 6, "test": 2, "other": 2}.items():
            write_speaker(Path(name), count)


class Plugins(Scene):
    def lay_out(self, monkeypatch):
        """pip installs into a folder of its own, without the network."""
        site = Path("site").resolve()
        site.mkdir()
        # pip reads the last as the value of `build_isolation`.
        for name, value in {"TARGET": site, "NO_DEPS": 1, "NO_INDEX": 1, "NO_BUILD_ISOLATION": 0}.items():
            monkeypatch.setenv(f"PIP_{name}", str(value))
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        monkeypatch.syspath_prepend(site)

    def check(self, reader):
        assert api.read_model("model").dimension == api.read_model("demo/train").dimension + 1


class Python(Scene):
    def check(self, reader):
        assert figures(r"accuracy ([\d.]+)%", reader.output())[0] > 55
        assert "lexicon.txt:1: expected" in reader.output()


class Speed(Scene):
    def lay_out(self, monkeypatch):
        for name, path in {"model": "demo/train", "data": RUSSIAN / "dev", "lexicon.txt": LEXICON}.items():
            Path(name).symlink_to(path)


class Words(Scene):
    def check(self, reader):
        assert figures(r"word errors ([\d.]+)%", reader.output("^xlingual score"))[0] < 30
        assert len(Path("hits.tsv").read_text().splitlines()) > 10


SCENES = {
    "README.md": Readme,
    "fieldwork.md": Fieldwork,
    "htk.md": Htk,
    "kaldi.md": Kaldi,
    "mpcca.md": Mpcca,
    "plugins.md": Plugins,
    "python.md": Python,
    "speed.md": Speed,
    "words.md": Words,
}
