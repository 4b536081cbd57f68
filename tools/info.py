"""xlingual info"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from xlingual.corpus.splitting import Splitting, with_examples
from xlingual.errors import FormatError
from xlingual.formats.annotations.alignments import read_alignments
from xlingual.formats.annotations.registry import format_of, read_document
from xlingual.formats.audio.recording import Recording
from xlingual.formats.corpus import read_corpus
from xlingual.formats.files.reading import PathLike
from xlingual.formats.htk.parameters import read_parameters
from xlingual.formats.kaldi.experiment import shards
from xlingual.formats.kaldi.lang import has_positions, plain_names, read_lang
from xlingual.formats.kaldi.objects import read_object
from xlingual.formats.kaldi.stream import Reader
from xlingual.formats.kaldi.tables import read_table
from xlingual.formats.kaldi.tree import pdf_count, read_tree
from xlingual.formats.lexicon import read_lexicon
from xlingual.formats.models import CONTEXT_FOLDER, model_folders, read_model
from xlingual.formats.native.mapping import read_confusion, read_mapping
from xlingual.formats.recognise import recognise
from xlingual.lang.lexicon import Lexicon
from xlingual.tools.common import options
from xlingual.tools.common.running import command_line, job

Facts = dict[str, Any]


@job
def info(path: PathLike, *, spell: bool = False, orthography: PathLike | None = None) -> Facts:
    """What a file or folder holds. Shared states and Gaussians count once.

    With `spell` or an `orthography` it is a corpus, and the facts tell how its words are split into phones.

    >>> info("demo/russian/dev")["utterances"]
    8
    """
    if lexicon := options.lexicon_of(None, spell, orthography, None):
        return {"type": "corpus"} | _corpus(path, lexicon)
    kind = recognise(path)
    if kind not in _DESCRIBERS:
        raise FormatError(path, f"nothing to tell of a table of {kind}")
    return {"type": kind} | _DESCRIBERS[kind](path)


def _model(path: PathLike) -> Facts:
    model = read_model(path, context=False)
    facts = {
        "hmms": len(model.hmms),
        "states": model.state_count,
        "gaussians": model.gaussian_count,
        "dimension": model.dimension,
        "streams": len(model.streams),
        "covariances": "full" if model.streams[0].gaussians.full else "diagonal",
        "context": "tied list" if model.has_tied_list else "tree" if model.has_context else "none",
        "front_end": str(model.front_end),
        "phones": list(model.phones),
    }
    inner = [folder.relative_to(path).as_posix() for folder in model_folders(path)[1:]]
    if CONTEXT_FOLDER in inner:
        facts["context"] = f"none here; {CONTEXT_FOLDER}/ has a tied list"
    if inner:
        facts["better_models"] = inner
    if model.word_positions:
        facts["word_positions"] = True
    if Path(path).is_dir() and (tables := shards(Path(path))):
        facts["aligned_utterances"] = sum(1 for table in tables for _ in read_table(table, "integers"))
    return facts


def _corpus(path: PathLike, lexicon: Lexicon | None = None) -> Facts:
    corpus = read_corpus(path, lexicon)
    facts = {
        "utterances": len(corpus),
        "transcribed": sum(utterance.words is not None for utterance in corpus.utterances),
        "speakers": len({utterance.speaker for utterance in corpus.utterances} - {""}),
        "seconds": round(sum(corpus.durations().values()), 2),
    }
    if lexicon is None:
        return facts | {"vocabulary": len(corpus.phone_counts())}
    splitting = Splitting.of(corpus)
    return facts | {
        "examples": splitting.examples(),
        "phones": [phone for phone, _ in splitting.phones.most_common()],
        "with_tones": sorted(+splitting.toned),
        "left_over": with_examples(splitting.left_over),
        "unsounded": with_examples(splitting.unsounded),
        "unknown_words": [word for word, _ in corpus.unknown_words().most_common()],
    }


def _audio(path: PathLike) -> Facts:
    recording = Recording(str(path))
    return {"seconds": recording.duration(), "sample_rate": recording.sample_rate()}


def _parameters(path: PathLike) -> Facts:
    frames, kind, shift = read_parameters(path)
    return {"kind": str(kind), "frames": len(frames), "dimension": frames.shape[1], "frame_shift": shift}


def _alignments(path: PathLike) -> Facts:
    format = format_of(path)
    if not (format and format.read_document):
        return _labels(path)
    layers = read_document(path).layers
    facts = {"format": format.name, "tiers": [f"{layer.name} ({len(layer.filled)})" for layer in layers]}
    with suppress(FormatError):  # it has no tier that is clearly of phones or words
        return facts | _labels(path)
    return facts


def _labels(path: PathLike) -> Facts:
    alignments = read_alignments(path).values()
    tiers = [tier for alignment in alignments if (tier := alignment.phones or alignment.words)]
    return {
        "utterances": len(alignments),
        "segments": sum(map(len, tiers)),
        "timed": all(tier.timed for tier in tiers),
        "labels": sorted({label for tier in tiers for label in tier.labels}),
    }


def _table(path: PathLike) -> Facts:
    entries, rows, widths, holds = 0, 0, set[int](), "nothing"
    for _, value in read_table(path):
        entries, rows = entries + 1, rows + len(value)
        if isinstance(value, list):
            holds = "posteriors"
        elif len(value):
            holds = "matrices" if value.ndim == 2 else "vectors" if value.dtype.kind == "f" else "integers"
            widths.update(value.shape[1:])
    facts = {"holds": holds, "entries": entries, "values" if holds in ("vectors", "integers") else "frames": rows}
    return facts | ({"dimension": widths.pop()} if len(widths) == 1 else {})


def _matrix(path: PathLike) -> Facts:
    kind, array = read_object(Reader.of_file(path))
    return {"rows": len(array), "columns": array.shape[1]} if kind == "matrix" else {"values": len(array)}


def _tree(path: PathLike) -> Facts:
    tree = read_tree(Reader.of_file(path))
    return {"pdfs": pdf_count(tree.root), "context_width": tree.width, "central_position": tree.centre}


def _lang(path: PathLike) -> Facts:
    lang = read_lang(path)
    names = {phone: lang.symbols[phone] for phone in sorted(lang.topology)}
    return {
        "phone_ids": len(names),
        "word_positions": has_positions(names.values()),
        "optional_silence": lang.pause,
        "phones": list(dict.fromkeys(plain_names(names).values())),
    }


def _lexicon(path: PathLike) -> Facts:
    lexicon = read_lexicon(path)
    count = sum(map(len, lexicon.entries.values()))
    return {"words": len(lexicon.entries), "pronunciations": count, "phones": sorted(lexicon.phones)}


def _mapping(path: PathLike) -> Facts:
    mapping = read_mapping(path)
    return {
        "targets": len(mapping.by_target()),
        "links": len(mapping.links),
        "unseen": list(map(str, mapping.stand_ins())),
    }


def _confusion(path: PathLike) -> Facts:
    confusion = read_confusion(path)
    return {
        "targets": len(confusion.targets),
        "sources": len(confusion.sources),
        "frames": confusion.counts.sum(),
    }


def _plugin(path: PathLike) -> Facts:
    from xlingual.formats.plugin import read_plugin

    plugin = read_plugin(path)
    return {"plugin": plugin.plugin, "front_end": str(plugin.front_end)}


_DESCRIBERS: dict[str, Callable[[PathLike], Facts]] = {
    "model": _model,
    "corpus": _corpus,
    "script": _corpus,
    "audio": _audio,
    "parameters": _parameters,
    "alignments": _alignments,
    "table": _table,
    "matrix": _matrix,
    "tree": _tree,
    "lang": _lang,
    "lexicon": _lexicon,
    "mapping": _mapping,
    "confusion": _confusion,
    "plugin": _plugin,
}


@command_line("info")
@click.argument("path")
@click.option("--json", "as_json", is_flag=True, help="Print the description as one JSON object.")
@click.option(
    "--spell",
    is_flag=True,
    help="Read PATH as a corpus, and show the phones that its words get when they are pronounced letter by letter.",
)
@click.option(
    "--orthography",
    metavar="FILE",
    help="Read PATH as a corpus, and show the phones that its words get from this table of letters and "
    "phones, or from Epitran's rules for a code such as spa-Latn.",
)
def command(path: str, as_json: bool, **spelling: Any) -> None:
    """Describe a model, a corpus or any other file.

    PATH is a file, a folder or a Kaldi table. What it holds is found from its content.

    \b
    Example, after `xlingual demo demo`:
      xlingual info demo/transfer
      xlingual info demo/russian/train --json
    """
    facts = info(path, **spelling)
    lines = (f"{key}:{_shown(value)}" for key, value in facts.items())
    click.echo(json.dumps(facts, ensure_ascii=False) if as_json else "\n".join(lines))


def _shown(value: object) -> str:
    """Items that hold blanks get a line each."""
    if not isinstance(value, list):
        return f" {value}"
    return "".join(f"\n  {item}" for item in value) if any(" " in item for item in value) else f" {' '.join(value)}"
