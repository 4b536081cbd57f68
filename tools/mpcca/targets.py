"""The arguments that say what mPCCA is trained towards, or measured against."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from xlingual.corpus import Corpus
from xlingual.errors import UtteranceError, XlingualError, some
from xlingual.formats.files.reading import PathLike
from xlingual.formats.spellings import read_spellings
from xlingual.formats.tracks.reading import as_track, read_tracks
from xlingual.mpcca.targets import PhoneTargets, Targets, TrackTargets
from xlingual.mpcca.tracks import Track
from xlingual.tools.inputs import AlignmentsLike, as_alignments

TracksLike = PathLike | Mapping[str, Track | ArrayLike]
SpellingsLike = PathLike | Mapping[str, str]


def as_targets(
    corpus: Corpus,
    targets: TracksLike | None,
    alignment: AlignmentsLike | None,
    phones: SpellingsLike | None,
    channels: Sequence[str],
    rate: float | None,
    scale: float,
) -> Targets:
    alignments = None if alignment is None else as_alignments(alignment, corpus)
    if targets is None:
        if alignments is None:
            raise XlingualError("give --targets for measured tracks, or --alignment for phonological features")
        return PhoneTargets(
            alignments, phones if phones is None or isinstance(phones, Mapping) else read_spellings(phones)
        )
    if isinstance(targets, Mapping):
        tracks: Mapping[str, Track] = {k: t if isinstance(t, Track) else as_track(t, k) for k, t in targets.items()}
    else:
        tracks = read_tracks(targets)
    return TrackTargets(tracks, tuple(dict.fromkeys(channels)) or _channels(tracks, corpus), alignments, rate, scale)


def _channels(tracks: Mapping[str, Track], corpus: Corpus) -> tuple[str, ...]:
    """Those of the first track that can be read."""
    ids = [utterance.id for utterance in corpus.utterances]
    problem = f"the data has {some(ids, 3)}; the tracks have {some(tracks, 3)}"
    for key in [*ids, *(utterance.recording for utterance in corpus.utterances)]:
        try:
            if key in tracks:
                return tracks[key].channels
        except UtteranceError as error:
            problem = str(error)
    raise XlingualError(f"no utterance has a track that can be read: {problem}")
