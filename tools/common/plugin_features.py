"""The argument that has a plug-in read an encoder's frames."""

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError
from xlingual.frontend import Encoder, FrontEnd
from xlingual.recognition.identify import recorded_rate
from xlingual.tools.common.builtin import with_builtin_layers
from xlingual.tools.common.encoders import EncoderLike, as_encoder


def encoder_for(given: EncoderLike | None, front_end: FrontEnd | None, corpus: Corpus) -> Encoder | None:
    encoder = as_encoder(given)
    if encoder and front_end:
        raise XlingualError("--encoder and --config both say which features to read; give one of them")
    if encoder and recorded_rate(corpus) is None:
        raise XlingualError("--encoder needs recordings, and this data has only stored features")
    # By name, it has the layers that `transfer` reads, so that the two share one encoding.
    return encoder if encoder is None or isinstance(given, Encoder) else with_builtin_layers(encoder)
