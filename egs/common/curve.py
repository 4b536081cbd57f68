"""Accuracy against the amount of transcribed speech, as a Markdown table and a plot.

Training without sources gets the transfer's features, so that its gap to the monophones is what the sources add.
"""

from pathlib import Path

from common.protocol import measure, options, print_header, print_row, sources_of

from xlingual.tools import api
from xlingual.transfer.features import best_front_end

SYSTEMS = ("transfer", "its monophones", "train, without sources", "transfer --method paper")
AMOUNTS = ("train_1m", "train_2m", "train_5m", "train_10m", "train_30m", "train")


def main(language: str) -> None:
    parser = options(__doc__)
    parser.add_argument("--train", nargs="+", default=AMOUNTS, metavar="FOLDER", help="default: all six")
    parser.add_argument("--plot", type=Path, default=Path(f"{language.lower()}.svg"), help="default: %(default)s")
    arguments = parser.parse_args()
    data, sources, rows = arguments.data, sources_of(arguments), []
    print_header("Minutes", *SYSTEMS)
    with api.settings(jobs=arguments.jobs):
        for name in arguments.train:
            speech = api.read_corpus(data / name, data / "lexicon.txt")
            transferred = api.transfer(sources, speech)
            others = (
                api.train(speech, model=best_front_end(16000)).model,
                api.transfer(sources, speech, method="paper").model,
            )
            models = transferred.model, transferred.monophones, *others
            rows.append((round(sum(speech.durations().values()) / 60), *(measure(model, data)[0] for model in models)))
            print_row(rows[-1])
    plot(rows, language, arguments.plot)


def plot(rows: list[tuple], language: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5, 3.6), layout="constrained")
    axes = figure.subplots()
    minutes, *curves = zip(*rows, strict=True)
    for name, curve in zip(SYSTEMS, curves, strict=True):
        axes.plot(minutes, curve, marker="o", markersize=4, label=name)
    axes.set(xscale="log", xlabel="minutes of transcribed speech", ylabel="phone accuracy, %", title=language)
    axes.set_xticks(minutes, list(map(str, minutes)))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, fontsize=8)
    figure.savefig(path, dpi=130)
