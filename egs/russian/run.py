"""Print the phone accuracy of the published method at each of its settings, as a Markdown table.

DATA is a folder from prepare.py, Russian or Czech. Weight and penalty are picked on dev; accuracy is on test.
"""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path

from xlingual.model import AcousticModel
from xlingual.tools import api
from xlingual.tools.demo import DATA as DEMO_DATA
from xlingual.tools.inputs import as_sources

# The level, the number of source units that are kept, and the normalisation of the counts.
EACH_SOURCE = (("phone", 1, "none"), ("state", 1, "none"))
ALL_SOURCES = (("state", 1, "none"), ("state", 3, "none"), ("state", 3, "sqrt"), ("state", 10, "sqrt"))

Sources = Mapping[str, AcousticModel]


def systems(sources: Sources, maps: Mapping[str, str], speech: Path, lexicon: Path) -> Iterator[tuple]:
    """The cells of each row but the last, and its model."""
    for name, path in maps.items():
        yield name, "phone", "written map", "", api.assemble(path, {name: sources[name]})
    # One alignment serves all rows, so that they differ only in the mapping.
    alignment = api.align(api.train(speech, lexicon).model, speech, lexicon)
    rows = [({name: model}, setting) for setting in EACH_SOURCE for name, model in sources.items()]
    rows += [(sources, setting) for setting in ALL_SOURCES if len(sources) > 1 or setting not in EACH_SOURCE]
    for chosen, (level, n_best, normalise) in rows:
        options = {"level": level, "n_best": n_best, "normalise": normalise, "alignment": alignment}
        model = api.transfer(chosen, speech, lexicon, method="paper", **options).model
        yield " + ".join(chosen), level, n_best, normalise, model


def accuracy(model: AcousticModel, data: Path) -> float:
    heard = api.decode(model, data / "test", lm_text=data / "train" / "phone_text", tune_on=data / "dev")
    return api.score(data / "test", heard).accuracy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--source", type=Path, action="append", metavar="DIR", help="default: those of the demo")
    parser.add_argument("--map", action="append", default=[], metavar="SOURCE=FILE", help="a written map, as a row")
    parser.add_argument("--train", default="train_10m", help="the folder to transfer on; default: %(default)s")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()

    data, sources = arguments.data, as_sources(arguments.source or sorted((DEMO_DATA / "sources").iterdir()))
    maps = dict(pair.partition("=")[::2] for pair in arguments.map)
    if not all(name in sources and path for name, path in maps.items()):
        parser.error(f"--map takes SOURCE=FILE, where SOURCE is one of {', '.join(sources)}")
    print("| Sources | Level | N best | Normalisation | Accuracy, % |\n|---|---|---|---|---|")
    with api.settings(jobs=arguments.jobs):
        for *cells, model in systems(sources, maps, data / arguments.train, data / "lexicon.txt"):
            print("|", " | ".join(map(str, cells)), f"| {accuracy(model, data):.1f} |", flush=True)


if __name__ == "__main__":
    main()
