"""The commands as functions, and the readers and writers that go with them."""

from importlib import import_module
from typing import TYPE_CHECKING

from xlingual.formats.annotations.alignments import AlignmentOutput, read_alignments, write_alignments
from xlingual.formats.arpa import read_arpa, write_arpa
from xlingual.formats.corpus import read_corpus
from xlingual.formats.features import FeatureOutput
from xlingual.formats.kaldi.tables import Table, read_table, write_table
from xlingual.formats.lexicon import read_lexicon
from xlingual.formats.models import ModelOutput, read_front_end, read_model, write_model
from xlingual.formats.native.mapping import read_confusion, read_mapping, write_confusion, write_mapping
from xlingual.tools.common.running import settings

if TYPE_CHECKING:
    from xlingual.tools.accumulate import accumulate
    from xlingual.tools.adapt import adapt
    from xlingual.tools.align import align
    from xlingual.tools.assemble import assemble
    from xlingual.tools.confuse import confuse
    from xlingual.tools.convert import convert
    from xlingual.tools.decode import decode
    from xlingual.tools.demo import demo
    from xlingual.tools.estimate import estimate
    from xlingual.tools.features import features
    from xlingual.tools.gpdm import gpdm_classify, gpdm_rescore, gpdm_train
    from xlingual.tools.info import info
    from xlingual.tools.likelihoods import likelihoods
    from xlingual.tools.map import map_units
    from xlingual.tools.mpcca import mpcca_evaluate, mpcca_export, mpcca_extract, mpcca_train
    from xlingual.tools.reduce import reduce
    from xlingual.tools.report import report
    from xlingual.tools.score import score
    from xlingual.tools.search import search
    from xlingual.tools.sum import sum_statistics
    from xlingual.tools.train import train
    from xlingual.tools.transfer import transfer
else:

    def __getattr__(name: str) -> object:
        """A command is imported when it is asked for, from the module that its first word names."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"xlingual.tools.{name.partition('_')[0]}"), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AlignmentOutput",
    "FeatureOutput",
    "ModelOutput",
    "Table",
    "accumulate",
    "adapt",
    "align",
    "assemble",
    "confuse",
    "convert",
    "decode",
    "demo",
    "estimate",
    "features",
    "gpdm_classify",
    "gpdm_rescore",
    "gpdm_train",
    "info",
    "likelihoods",
    "map_units",
    "mpcca_evaluate",
    "mpcca_export",
    "mpcca_extract",
    "mpcca_train",
    "read_alignments",
    "read_arpa",
    "read_confusion",
    "read_corpus",
    "read_front_end",
    "read_lexicon",
    "read_mapping",
    "read_model",
    "read_table",
    "reduce",
    "report",
    "score",
    "search",
    "settings",
    "sum_statistics",
    "train",
    "transfer",
    "write_alignments",
    "write_arpa",
    "write_confusion",
    "write_mapping",
    "write_model",
    "write_table",
]
