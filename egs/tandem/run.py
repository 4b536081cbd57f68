"""Print the phone accuracy of `transfer` without and with tandem features, as a Markdown table.

EXTRACTOR comes from `xlingual mpcca train --data OUT --alignment OUT/phones.ctm`, where OUT is from prepare.py.
Each DATA is a folder from the Russian or the Czech recipe. Weight and penalty are picked on dev.
"""

import argparse
from pathlib import Path

from xlingual.tools import api
from xlingual.tools.inputs import as_sources
from xlingual.tools.mpcca_tandem import tandem_front_end
from xlingual.transfer.features import best_front_end


def accuracy(sources, data, part, extractor, dev_seconds):
    corpus = api.read_corpus(data / part, data / "lexicon.txt")
    model = api.transfer(sources, corpus, front_end=tandem_front_end(best_front_end(16000), extractor, corpus)).model
    dev = api.read_corpus(data / "dev", text="phone_text")
    dev = dev.subset(dev.sample(dev_seconds))
    heard = api.decode(model, data / "test", lm_text=data / "train" / "phone_text", tune_on=dev)
    return api.score(data / "test", heard).accuracy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extractor", type=Path, metavar="EXTRACTOR")
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA")
    parser.add_argument("--source", type=Path, action="append", required=True, metavar="DIR")
    parser.add_argument("--train", nargs="+", default=["train_2m", "train_10m"], help="default: %(default)s")
    parser.add_argument("--dev-seconds", type=float, default=float("inf"), help="of dev to tune on; default: all")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()

    sources = as_sources(arguments.source)
    print("| Data | Speech | Plain, % | Tandem, % | Gain |\n|---|---|---|---|---|")
    with api.settings(jobs=arguments.jobs):
        for part in arguments.train:
            for data in arguments.data:
                plain, tandem = (
                    accuracy(sources, data, part, each, arguments.dev_seconds) for each in (None, arguments.extractor)
                )
                print(f"| {data.name} | {part} | {plain:.1f} | {tandem:.1f} | {tandem - plain:+.1f} |", flush=True)


if __name__ == "__main__":
    main()
