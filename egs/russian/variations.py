"""What the default transfer gains or loses when its input changes, as a Markdown table.

DATA is a folder from prepare.py, Russian or Czech. Each variation is decoded with the weight and penalty that dev
picked for the plain run, which can only count against it.
"""

import random
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common.protocol import measure, options, print_header, print_row, sources_of

from xlingual.corpus import Corpus
from xlingual.lang.lexicon import Lexicon
from xlingual.model import AcousticModel
from xlingual.model.tree import Question, Tree
from xlingual.tools import api

VARIATIONS = ("codes", "ipa", "swapped", "reduced", "untranscribed")


def renamed(speech: Corpus, names: Mapping[str, str]) -> Corpus:
    entries = {
        word: tuple(way._replace(phones=tuple(names[phone] for phone in way.phones)) for way in ways)
        for word, ways in speech.lexicon.entries.items()
    }
    return Corpus(speech.utterances, Lexicon(entries))


def named_back(model: AcousticModel, names: Mapping[str, str]) -> AcousticModel:
    old = {new: name for name, new in names.items()}

    def node(root: Question | int) -> Question | int:
        if isinstance(root, int):
            return root
        return Question(root.side, frozenset(old.get(p, p) for p in root.phones), node(root.yes), node(root.no))

    tree = model.tree and Tree({old.get(p, p): tuple(map(node, roots)) for p, roots in model.tree.roots.items()})
    return replace(model, hmms={old.get(phone, phone): hmm for phone, hmm in model.hmms.items()}, tree=tree)


def swapped(speech: Corpus) -> tuple[Corpus, set[str]]:
    """A tenth of the utterances each get the transcript of the next among them."""
    chosen = random.Random(0).sample(speech.utterances, max(len(speech) // 10, 2))
    wrong = {u.id: other.words for u, other in zip(chosen, chosen[1:] + chosen[:1], strict=True)}
    utterances = (replace(u, words=wrong.get(u.id, u.words)) for u in speech.utterances)
    return Corpus(tuple(utterances), speech.lexicon), set(wrong)


def vary(kind: str, sources: list[Path], speech: Corpus, plain: AcousticModel, data: Path) -> Iterator[tuple]:
    if kind in ("codes", "ipa"):
        table = [line.split("\t")[:2] for line in (data / "phones.tsv").read_text(encoding="utf-8").splitlines()]
        codes = random.Random(0).sample(range(100, 1000), len(table))
        names = dict(table) if kind == "ipa" else {row[0]: f"p{n}" for row, n in zip(table, codes, strict=True)}
        if all(names.values()):
            yield f"phones named in {kind}", named_back(api.transfer(sources, renamed(speech, names)).model, names)
    elif kind == "swapped":
        spoiled, wrong = swapped(speech)
        result = api.transfer(sources, spoiled)
        named = {*result.doubtful, *result.skipped}
        yield (
            f"{len(wrong)} transcripts swapped; {len(named & wrong)} named, and {len(named - wrong)} others",
            result.model,
        )
    elif kind == "reduced":
        yield f"{plain.gaussian_count} Gaussians reduced to half", api.reduce(plain)
    else:
        more, known = api.read_corpus(data / "train_30m"), {utterance.id for utterance in speech.utterances}
        more = more.subset(replace(u, words=None) for u in more.utterances if u.id not in known)
        result = api.transfer(sources, speech, untranscribed=more)
        kept = any(choice.stage == "self-training" and choice.kept for choice in result.choices)
        yield f"the rest of 30 minutes untranscribed; {'kept' if kept else 'not kept'}", result.model


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--train", default="train_2m", help="the folder to transfer on; default: %(default)s")
    parser.add_argument("--only", nargs="*", default=VARIATIONS, choices=VARIATIONS)
    parser.add_argument("--instead", type=Path, nargs="+", action="append", default=[], help="other sources, as a row")
    arguments = parser.parse_args()
    data, sources = arguments.data, sources_of(arguments)
    speech = api.read_corpus(data / arguments.train, data / "lexicon.txt")
    print_header("Variation", "Accuracy, %")
    with api.settings(jobs=arguments.jobs):
        plain = api.transfer(sources, speech).model
        accuracy, weighting = measure(plain, data)
        print_row(["none", accuracy])
        for kind in arguments.only:
            for name, model in vary(kind, sources, speech, plain, data):
                print_row([name, measure(model, data, weighting)[0]])
        for others in arguments.instead:
            model = api.transfer(others, speech).model
            print_row([f"sources: {', '.join(path.name for path in others)}", measure(model, data, weighting)[0]])


if __name__ == "__main__":
    main()
