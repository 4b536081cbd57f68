"""What further passes over the same speech do to a transferred model: HERest's with its defaults, and `train --model`.

Needs HERest and HLEd on the PATH. Weight and penalty are picked once, for the model as it was transferred.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common.protocol import measure, options, print_header, print_row, sources_of

from xlingual.corpus import Corpus
from xlingual.model import AcousticModel
from xlingual.tools import api

PASSES = 4


def run(*arguments: object) -> None:
    subprocess.run(list(map(str, arguments)), check=True, capture_output=True)


def herest(folder: Path, speech: Corpus, work: Path) -> list[AcousticModel]:
    """The model after each pass."""
    model = api.read_model(folder, context=False)
    api.features(model, speech, out=work / "features")
    labels = work / "phones.mlf"
    api.align(model, speech, out=labels)
    if model.has_context:
        run("HLEd", "-l", "*", "-i", work / "triphones.mlf", folder / "triphones.led", labels)
        labels = work / "triphones.mlf"
    (work / "features.cfg").write_text("SOURCEFORMAT = HTK\n")
    data = ["-C", folder / "config", "-C", work / "features.cfg", "-S", work / "features/features.scp", "-I", labels]
    models, last = [], folder
    for number in range(1, PASSES + 1):
        new = work / f"hmm{number}"
        new.mkdir()
        run("HERest", *data, "-H", last / "macros", "-H", last / "hmmdefs", "-M", new, folder / "hmmlist")
        definitions = [new / "macros", new / "hmmdefs"]
        models.append(api.read_model(definitions, config=folder / "config", hmm_list=folder / "hmmlist"))
        last = new
    return models


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--train", default="train_2m", metavar="FOLDER", help="default: %(default)s")
    arguments = parser.parse_args()
    data = arguments.data
    speech = api.read_corpus(data / arguments.train, data / "lexicon.txt")
    print_header("Model", "Gaussians", "Transferred", "HERest, 1 pass", f"{PASSES} passes", "`train --model`")
    with api.settings(jobs=arguments.jobs), tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch, "model")
        api.transfer(sources_of(arguments), speech, out=top)
        for number, hmmdefs in enumerate(sorted(top.rglob("hmmdefs"), key=lambda path: len(path.parts))):
            folder = hmmdefs.parent
            model = api.read_model(folder, context=False)
            accuracy, weighting = measure(model, data)
            passes = herest(folder, speech, Path(scratch, str(number)))
            later = passes[0], passes[-1], api.train(speech, model=model).model
            accuracies = [measure(other, data, weighting)[0] for other in later]
            print_row([folder.relative_to(scratch), model.gaussian_count, accuracy, *accuracies])


if __name__ == "__main__":
    main()
