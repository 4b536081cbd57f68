"""The arguments that say what mPCCA is trained towards, or measured against."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from xlingual.corpus import Corpus
from xlingual.errors import UtteranceError, XlingualError, some
from xlingual.formats.files.reading import PathLike
from xlingual.formats.tracks.reading import as_track, read_tracks
from xlingual.mpcca.targets import PhoneTargets, Targets, TrackTargets
from xlingual.mpcca.tracks import Track
from xlingual.tools.common.encoders import PhonesLike, as_spellings
from xlingual.tools.inputs import AlignmentsLike, as_alignments

TracksLike = PathLike | Mapping[str, Track | ArrayLike]


def as_targets(
    corpus: Corpus,
    targets: TracksLike | None,
    alignment: AlignmentsLike | None,
    phones: PhonesLike = None,
    channels: Sequence[str] = (),
    axes: Sequence[str] = (),
    **reading: Any,
) -> Targets:
    """`reading` has further fields of `TrackTargets`."""
    alignments = None if alignment is None else as_alignments(alignment, corpus)
    if targets is None:
        if alignments is None:
            raise XlingualError("give --targets for measured tracks, or --alignment for phonological features")
        return PhoneTargets(alignments, as_spellings(phones) or None)
    if isinstance(targets, Mapping):
        tracks: Mapping[str, Track] = {k: t if isinstance(t, Track) else as_track(t, k) for k, t in targets.items()}
    else:
        tracks = read_tracks(targets)
    wanted = TrackTargets(tracks, (), alignments, **reading)
    return replace(wanted, channels=_channels(wanted, corpus, channels, axes))


def _channels(targets: TrackTargets, corpus: Corpus, channels: Sequence[str], axes: Sequence[str]) -> tuple[str, ...]:
    """Picked from the first track that can be read."""
    ids = [utterance.id for utterance in corpus.utterances]
    problem = f"the data has {some(ids, 3)}; the tracks have {some(targets.tracks, 3)}"
    for key in [*ids, *(utterance.recording for utterance in corpus.utterances)]:
        try:
            if key in targets.tracks:
                return targets.tracks[key].with_sensors(targets.sensors).pick(channels, axes)
        except UtteranceError as error:
            problem = str(error)
    raise XlingualError(f"no utterance has a track that can be read: {problem}")
