"""The one way from a corpus to speech that a command can work on.

The front end is settled and checked, the words are looked up, and recordings are cut where that is needed.
"""

from typing import TYPE_CHECKING, NamedTuple

from xlingual.corpus import Corpus
from xlingual.corpus.bandwidth import check_bandwidth
from xlingual.corpus.speech import Speech
from xlingual.formats.corpus import excerpt
from xlingual.frontend import FrontEnd
from xlingual.model import AcousticModel
from xlingual.model.coverage import check_learnable, covering

# The search is imported where it is used: it brings numba, which `features` would otherwise wait for.
if TYPE_CHECKING:
    from xlingual.aligner.long_audio import Segmented


class Transcribed(NamedTuple):
    """A model that can say a corpus and compute its features, and the corpus in the pieces that it aligns."""

    model: AcousticModel
    segmented: Segmented

    def speech(self, *, keep: bool = False) -> Speech:
        """What can be trained on: no speech that the transcripts leave out."""
        return Speech(self.segmented.spoken, self.model.front_end, keep=keep)

    def beside(self, other: AcousticModel) -> Transcribed:
        """Another model of the same folder, for the same pieces."""
        pieces = self.segmented.pieces
        return Transcribed(for_listening(covering(other, self.segmented.spoken), pieces), self.segmented)


def for_listening(model: AcousticModel, corpus: Corpus, name: str = "the model") -> AcousticModel:
    """The model with a front end that can be computed from this corpus. No transcripts are needed."""
    from xlingual.recognition.identify import identified

    model = identified(model, corpus, name)
    check_bandwidth(corpus, model.front_end)
    return model


def speech_in(front_end: FrontEnd, corpus: Corpus, *, keep: bool = False, exact: bool = False) -> Speech:
    """For features that come with no acoustic model, such as a plug-in's."""
    check_bandwidth(corpus, front_end)
    return Speech(corpus, front_end, keep=keep, exact=exact)


def for_aligning(model: AcousticModel, corpus: Corpus, *, cut: bool = True) -> Transcribed:
    from xlingual.aligner.long_audio import Segmented

    model = for_listening(covering(model, corpus), corpus)
    return in_pieces(model, corpus) if cut else Transcribed(model, Segmented(corpus))


def in_pieces(model: AcousticModel, corpus: Corpus) -> Transcribed:
    """For a model that is already prepared, and a part of the corpus that it was prepared for."""
    from xlingual.aligner.long_audio import segment

    return Transcribed(model, segment(corpus, excerpt, model))


def for_learning(corpus: Corpus) -> Corpus:
    """The pieces from which to make a model of a language that has none yet."""
    from xlingual.aligner.long_audio import segment

    check_learnable(corpus)
    return segment(corpus, excerpt).spoken
