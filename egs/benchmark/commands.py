"""Every command that reads speech: its cost on the command line and from Python, on more speech and on more cores."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from inputs import Inputs
from measure import PYTHON, best_of


class Command(NamedTuple):
    """The same job in both forms. Each takes the fields of `_fields`, and the Python call has them as names."""

    options: str
    call: str


_MODEL = "--model {model} --lexicon {lexicon}"
COMMANDS = {
    "features": Command("--model {model} --out ark:/dev/null", "features(model, data, out='ark:/dev/null')"),
    "likelihoods": Command("--model {model} --out ark:/dev/null", "likelihoods(model, data, out='ark:/dev/null')"),
    "align": Command(f"{_MODEL} --out out/a.ctm", "align(model, data, lexicon, out='out/a.ctm')"),
    "decode": Command("--model {model} --out out/d.ctm", "decode(model, data, out='out/d.ctm')"),
    "search": Command(
        f"{_MODEL} --words {{words}} --out out/hits.tsv",
        "search(model, data, lexicon, words=words, out='out/hits.tsv')",
    ),
    "train": Command(f"{_MODEL} --out out/trained", "train(data, lexicon, model=model, out='out/trained')"),
    "accumulate": Command(f"{_MODEL} --out out/1.acc", "accumulate(model, data, lexicon, out='out/1.acc')"),
    "adapt": Command(f"{_MODEL} --out out/adapted", "adapt(model, data, lexicon, out='out/adapted')"),
    "confuse": Command(
        "--ref {labels} --source {source} --out out/c.tsv",
        "confuse(labels, sources=[source], data=data, out='out/c.tsv')",
    ),
    "transfer": Command(
        "--source {source} --lexicon {lexicon} --out out/new", "transfer([source], data, lexicon, out='out/new')"
    ),
    "mpcca train": Command(
        "--alignment {labels} --phones {phones} --out out/m.npz",
        "mpcca_train(data, alignment=labels, phones=phones, out='out/m.npz')",
    ),
    "mpcca extract": Command("--model {mpcca} --out ark:/dev/null", "mpcca_extract(mpcca, data, out='ark:/dev/null')"),
    "mpcca evaluate": Command(
        "--model {mpcca} --alignment {labels} --phones {phones}",
        "mpcca_evaluate(mpcca, data, alignment=labels, phones=phones)",
    ),
    "gpdm train": Command("--alignment {labels} --out out/g.npz", "gpdm_train(data, labels, out='out/g.npz')"),
    "gpdm classify": Command(
        "--model {gpdm} --alignment {labels} --out out/g.ctm", "gpdm_classify(gpdm, data, labels, out='out/g.ctm')"
    ),
    "gpdm rescore": Command(
        "--model {gpdm} --hyp {labels} --out out/r.ctm", "gpdm_rescore(gpdm, data, labels, out='out/r.ctm')"
    ),
}
ON_TWO_CORES = ("features", "align", "train", "transfer")


def _fields(inputs: Inputs, part: str, times: int) -> dict[str, str]:
    data = inputs.audio(part, times)
    return {
        "data": data,
        "labels": f"{inputs.aligned(part, times)}/phones.ctm",
        "lexicon": f"{data}/lexicon.txt",
        "phones": str(inputs.corpus / "phones.tsv"),
        "model": inputs.htk_model(2000),
        "source": str(inputs.sources[0]),
        "words": f"{inputs.queries()}/words.txt",
        "mpcca": f"{inputs.plug_ins()}/mpcca.npz",
        "gpdm": f"{inputs.plug_ins()}/gpdm.npz",
    }


def _typed(name: str, fields: dict[str, str], jobs: int = 1) -> str:
    options = f"{COMMANDS[name].options} --data {{data}} --jobs {jobs} --overwrite"
    return f"xlingual {name} " + options.format(**{key: shlex.quote(value) for key, value in fields.items()})


def _called(name: str, fields: dict[str, str]) -> str:
    """BLAS is left as a program would find it."""
    names = "".join(f"{key} = {value!r}\n" for key, value in fields.items())
    program = (
        f"from xlingual.tools import api\n{names}with api.settings(jobs=1, overwrite=True): api.{COMMANDS[name].call}"
    )
    return f"env -u OPENBLAS_NUM_THREADS {PYTHON} -c {shlex.quote(program)}"


def small(inputs: Inputs, repeats: int) -> Iterator[list[str]]:
    fields = _fields(inputs, "train_2m", 1)
    for name in COMMANDS:
        costs = (
            best_of(1 + repeats, command, inputs.work) for command in (_typed(name, fields), _called(name, fields))
        )
        yield [f"`{name}`", *(f"{cost.cpu:.1f}" for cost in costs)]


def growth(inputs: Inputs, _: int) -> Iterator[list[str]]:
    for name in COMMANDS:
        once, tenfold = (inputs.shell(_typed(name, _fields(inputs, "train", times))) for times in (1, 10))
        memory = f"{once.megabytes:.0f}, {tenfold.megabytes:.0f}"
        yield [f"`{name}`", f"{once.cpu:.1f}", f"{tenfold.cpu / once.cpu:.1f}x", memory]


def cores(inputs: Inputs, _: int) -> Iterator[list[str]]:
    fields = _fields(inputs, "train", 10)
    commands = {f"`{name}`, 12 hours": [_typed(name, fields, jobs) for jobs in (1, 2)] for name in ON_TWO_CORES}
    data = inputs.audio("train_10m")
    built_in = f"--data {data} --lexicon {data}/lexicon.txt --phones {shlex.quote(fields['phones'])} --overwrite"
    commands["`transfer` from the built-in source, 10 minutes"] = [
        f"xlingual transfer {built_in} --out out/encoded --jobs {jobs}" for jobs in (1, 2)
    ]
    for title, pair in commands.items():
        one, two = map(inputs.shell, pair)
        yield [title, f"{one.wall:.1f}", f"{two.wall:.1f}", f"{one.wall / two.wall:.2f}x"]
