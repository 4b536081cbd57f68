"""The argument that adds an extractor to the front end of a new model."""

from xlingual.corpus import Corpus
from xlingual.formats.files.reading import PathLike
from xlingual.formats.plugin import read_extractor
from xlingual.frontend import FrontEnd
from xlingual.plugins import FeatureExtractor
from xlingual.tools.common import options
from xlingual.tools.common.sections import section

ExtractorLike = PathLike | FeatureExtractor

extractor = options.group(
    "extractor",
    lambda extractor: read_extractor(extractor) if extractor else None,
    section("Tandem features")(
        "--extractor",
        metavar="FILE",
        help="A feature extractor, such as one from `mpcca train`. The main components of its output are appended "
        "to the features of the new model.",
    ),
)


def tandem_front_end(front_end: FrontEnd, extractor: ExtractorLike | None, corpus: Corpus) -> FrontEnd:
    """The front end with the extractor added, if there is one."""
    if extractor is None:
        return front_end
    from xlingual.mpcca.tandem import with_extractor

    read = extractor if isinstance(extractor, FeatureExtractor) else read_extractor(extractor)
    return with_extractor(front_end, read, corpus)
