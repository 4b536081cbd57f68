"""Phone accuracy with the built-in source, against the amount of transcribed speech. DATA is from a prepare.py."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common.protocol import measure, options, print_header, print_row

from xlingual.tools import api
from xlingual.tools.common.builtin import builtin_model


def untuned(model, data):
    heard = api.decode(model, data / "test", lm_text=data / "train" / "phone_text")
    return api.score(data / "test", heard).accuracy


def main():
    parser = options(__doc__)
    parser.add_argument("--train", nargs="*", default=["train_2m", "train_10m", "train"], metavar="FOLDER")
    parser.add_argument("--blind", action="store_true", help="transfer without the IPA of the phones")
    arguments = parser.parse_args()
    data, lexicon, phones = arguments.data, arguments.data / "lexicon.txt", arguments.data / "phones.tsv"
    print_header("Speech", "Tuned", "Untuned", "The cepstral top, untuned")
    with api.settings(jobs=arguments.jobs):
        model = builtin_model(api.read_corpus(data / "test", lexicon), phones)
        print_row(["none", measure(model, data)[0], untuned(model, data), ""])
        for name in arguments.train:
            result = api.transfer((), data / name, lexicon, phones=None if arguments.blind else phones)
            print_row(
                [name, measure(result.model, data)[0], untuned(result.model, data), untuned(result.cepstral, data)]
            )


if __name__ == "__main__":
    main()
