"""The recipe and the tutorial, on the demo's speech. Kaldi's scripts are used where $KALDI_SCRIPTS names them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from xlingual.formats.audio.recording import Recording, write_wav
from xlingual.formats.kaldi.tables import read_table
from xlingual.formats.models import ModelOutput
from xlingual.tools.api import features, read_alignments, read_front_end, train
from xlingual.tools.demo import DATA

ROOT = Path(__file__).parents[2]
LEXICON = DATA / "russian/lexicon.txt"
SCRIPTS = os.environ.get("KALDI_SCRIPTS")
needs_scripts = pytest.mark.skipif(not SCRIPTS, reason="KALDI_SCRIPTS does not name Kaldi's steps/ and utils/")


def shell(script, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), str(folder / "utils"), os.environ["PATH"]])
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Four utterances as WAV files in `data`, and a system trained on them in `source/exp/tri1`."""
    home = tmp_path_factory.mktemp("kaldi")
    (data := home / "data").mkdir()
    lines = (DATA / "russian/train/text").read_text().splitlines()[:4]
    keys = [line.split()[0] for line in lines]
    for key in keys:
        write_wav(data / f"{key}.wav", *Recording(str(DATA / f"russian/train/{key}.opus")).samples(16000))
    (data / "text").write_text("".join(f"{line}\n" for line in lines))
    (data / "wav.scp").write_text("".join(f"{key} {data / key}.wav\n" for key in keys))
    (data / "utt2spk").write_text("".join(f"{key} ru\n" for key in keys))
    train(data, LEXICON, out=ModelOutput(home / "source/exp/tri1", "kaldi"), gaussians=1)
    return home


def agreement(first, second):
    """The share of frames that two folders of alignments give to the same phone."""

    def by_frame(folder):
        tiers = [alignment.phones for alignment in read_alignments(folder).values()]
        return np.concatenate([np.repeat(t.labels, np.rint((t.ends - t.starts) * 100).astype(int)) for t in tiers])

    return (by_frame(first) == by_frame(second)).mean()


@needs_scripts
def test_the_recipe_reaches_a_triphone_system_and_words(kaldi, home):
    options = "--leaves 100 --gaussians 200 --train-opts '--num-iters 3' --test data"
    shell(f"{ROOT}/egs/kaldi/run.sh {options} source/exp/tri1 data {LEXICON} work > log", home)
    exp = home / "work/exp"
    assert "context-width 3" in kaldi("tree-info", exp / "sat/tree")
    errors = re.findall(r"(transfer|sat): ([\d.]+)% word errors", (home / "log").read_text())
    assert len(errors) == 2 and all(float(percent) < 20 for _, percent in errors)
    assert agreement(exp / "transfer", exp / "transfer_ali") > 0.9
    assert "not equal" not in (exp / "sat/log/convert.1.log").read_text()


def test_the_tutorial(home):
    recipe, source = home / "target", home / "source/exp/tri1"
    data = shutil.copytree(home / "data", recipe / "data/train")
    shutil.copytree(source / "conf", recipe / "conf")
    shutil.copytree(source / "dict", recipe / "data/local/dict")
    features(read_front_end(recipe / "conf/mfcc.conf"), data, out=f"ark,scp:{data}/feats.ark,{data}/feats.scp")
    with_kaldi = SCRIPTS and shutil.which("gmm-align-compiled")
    if with_kaldi:
        shell(
            f"""ln -s {SCRIPTS}/steps {SCRIPTS}/utils .; echo 'export LC_ALL=C' > path.sh
            utils/prepare_lang.sh --position-dependent-phones false data/local/dict '<unk>' data/local/lang data/lang
            utils/lang/check_phones_compatible.sh data/lang/phones.txt {source}/phones.txt
            utils/utt2spk_to_spk2utt.pl {data}/utt2spk > {data}/spk2utt; steps/compute_cmvn_stats.sh {data}""",
            recipe,
        )
    else:
        shutil.copytree(source, recipe / "data/lang", ignore=shutil.ignore_patterns("conf", "final.*", "ali.*"))
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs/kaldi.md").read_text(), re.DOTALL):
        if language == "python":
            shell(f"{sys.executable} - <<'END'\n{code}END", recipe)
        elif with_kaldi or "steps/" not in code:
            shell(code, recipe)
    assert not with_kaldi or (recipe / "exp/transfer/decode/lat.1.gz").stat().st_size
    assert agreement(recipe / "exp/transfer", recipe / "exp/corrected_ali") == 1
    assert len(dict(read_table(recipe / "means.txt"))) == len(list((recipe / "textgrids").glob("*.TextGrid"))) == 4
