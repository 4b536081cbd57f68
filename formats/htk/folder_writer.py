"""Writing a model as a folder that HVite and HERest take unedited."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path

from xlingual.corpus import Corpus
from xlingual.formats.files.writing import write_lines
from xlingual.formats.htk.adapted import write_adapted
from xlingual.formats.htk.config import write_config
from xlingual.formats.htk.hmm_list import write_hmm_list
from xlingual.formats.htk.kind import coding_of
from xlingual.formats.htk.mmf.writer import MmfWriter
from xlingual.formats.lexicon import write_htk_dictionary
from xlingual.formats.native.front_end import write_front_end
from xlingual.lang.entries import collected
from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.lang.phones import SHORT_PAUSE, SPOKEN_NOISE, is_silence, is_speech, join_context
from xlingual.model import AcousticModel

# Without these, HVite would read a phone such as `a-b` as a context, or use no contexts across words.
_PLAIN = ["ALLOWCXTEXP = F"]
_ACROSS_WORDS = ["FORCECXTEXP = T", "ALLOWXWRDEXP = T"]
# What language models and the networks of HBuild and HParse have beside the words.
_SENTENCE_ENDS = ("<s>", "</s>", "!ENTER", "!EXIT", "SENT-START", "SENT-END")
_UNKNOWN_WORDS = ("<unk>", "<UNK>", "!!UNK")


def write_htk_folder(folder: Path, model: AcousticModel, corpus: Corpus | None = None, binary: bool = False) -> None:
    """Fill a new folder. In `dict` each phone is a word; the words of `corpus` go in `words.dict`."""
    model = with_tied_list(model)
    writer = MmfWriter(model, binary)
    (folder / "macros").write_bytes(writer.options)
    (folder / "hmmdefs").write_bytes(b"".join([*writer.macros, *writer.hmms]))
    write_adapted(folder, model, binary)
    write_hmm_list(folder / "hmmlist", model)
    across = model.has_context and not model.word_internal
    write_config(folder / "config", model.front_end, _ACROSS_WORDS if across else [] if model.has_context else _PLAIN)
    if coding_of(model.front_end) is None:
        write_front_end(folder, model.front_end)
    phones = {phone: (Pronunciation((phone,)),) for phone in model.phones if not model.is_tee(phone)}
    write_htk_dictionary(folder / "dict", Lexicon(phones))
    if corpus and corpus.lexicon:
        write_htk_dictionary(folder / "words.dict", _words(corpus, corpus.lexicon, model), unprinted=_SENTENCE_ENDS)
    if across:
        write_lines(folder / "triphones.led", [f"NB {SHORT_PAUSE}", f"TC {model.silence} {model.silence}"])


def _words(corpus: Corpus, lexicon: Lexicon, model: AcousticModel) -> Lexicon:
    """The lexicon's words and the transcripts' own spellings, each of which a pause may follow."""
    tokens = dict.fromkeys(token for utterance in corpus.utterances for token in utterance.words or ())
    typed = dict(lexicon.pronounce(list(tokens)))
    entries = chain(lexicon.entries.items(), (entry for entry in typed.items() if entry[0] not in lexicon.entries))
    spelling = cache(model.spelling)
    pauses_after = cache(partial(_pauses_after, model=model))

    def rows() -> Iterator[tuple[str, Pronunciation]]:
        for word, ways in entries:
            for way in ways:
                names = tuple(filter(None, map(spelling, way.phones)))
                if names and len(names) == len(way.phones):  # HVite refuses a whole dictionary for one missing phone
                    for pause in pauses_after(names[-1]):
                        yield word, Pronunciation(names + pause, way.probability)

    extras = {}
    if model.silence:
        extras = dict.fromkeys((model.silence, *_SENTENCE_ENDS), (Pronunciation((model.silence,)),))
        extras |= dict.fromkeys(_UNKNOWN_WORDS, (Pronunciation((model.spelling(SPOKEN_NOISE) or model.silence,)),))
    return Lexicon(extras | collected(rows()))


def _pauses_after(phone: str, model: AcousticModel) -> list[tuple[str, ...]]:
    if is_silence(phone) or not model.silence:
        return [()]
    skippable = model.spelling(SHORT_PAUSE) is not None and model.is_tee(SHORT_PAUSE)
    return [(SHORT_PAUSE,)] if skippable else [(), (model.silence,)]


def with_tied_list(model: AcousticModel) -> AcousticModel:
    """The same model with every context that its tree tells apart listed by name, which is all that HTK can use."""
    if model.tree is None or not model.has_context:
        return model
    neighbours = [phone for phone in model.phones if phone != SHORT_PAUSE]
    hmms = {phone: model.hmm(phone) for phone in model.phones if not is_speech(phone)}
    physical = {hmm: name for name, hmm in hmms.items()}
    aliases = {}
    for phone in neighbours:  # silence too, since HLEd gives every label its neighbours
        for left in (*neighbours, None):  # HVite gives no neighbour to a phone at either end of a network
            for right in (*neighbours, None):
                name, hmm = join_context(left, phone, right), model.hmm(phone, left, right)
                if name in hmms:
                    continue
                if physical.setdefault(hmm, name) == name:
                    hmms[name] = hmm
                else:
                    aliases[name] = physical[hmm]
    return replace(model, hmms=hmms, aliases=aliases, tree=None)
