"""Fitting an acoustic model into Kaldi's mould: the phone ids and topology of a `lang` folder, or our own."""

import logging
from collections.abc import Mapping

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.errors import XlingualError, some
from xlingual.formats.kaldi.lang import Lang, is_phone, plain_names
from xlingual.formats.kaldi.mdl import Transitions
from xlingual.formats.kaldi.system import System, variant
from xlingual.formats.kaldi.topology import FINAL, Shape, State
from xlingual.formats.kaldi.tree import PDF_CLASS, ContextTree, EventMap, Lookup, Split
from xlingual.lang.phones import SHORT_PAUSE, SPOKEN_NOISE, is_silence, is_speech
from xlingual.model import AcousticModel
from xlingual.model.coverage import with_spoken_noise
from xlingual.model.tree import Node, Question, leaves

_FLOOR = 0.01  # of a transition, as in gmm-est

logger = logging.getLogger("xlingual")


def to_system(model: AcousticModel, lang: Lang | None = None) -> System:
    """Where the topology is the model's own and every state is used, each pdf has the number of its state."""
    _check_shape(model)
    adapted = model.for_adapted_speech() if model.speaker_adaptive else None
    if model.spelling(SPOKEN_NOISE) is None:  # Kaldi's lexicons need a phone for unknown words
        model = with_spoken_noise(model)
        adapted = adapted and with_spoken_noise(adapted)
    lang = lang or _own_lang(model)
    sources = _sources(model, lang)
    # A state that serves several pdf classes of one phone is copied, so that Kaldi can train them apart.
    plans = {}
    for phone, name in sources.items():
        roots = model.tree.roots[name] if model.tree else model.hmm(name).states
        positions = _positions(1 + max(state.pdf_class for state in lang.topology[phone]), len(roots))
        plans[phone] = [(p, roots[p], positions[:index].count(p)) for index, p in enumerate(positions)]
    used = sorted({(copy, state) for plan in plans.values() for _, root, copy in plan for state in leaves(root)})
    pdfs = {key: pdf for pdf, key in enumerate(used)}
    centre = int(model.has_context)

    def event_map(node: Node, copy: int) -> EventMap:
        if not isinstance(node, Question):
            return pdfs[copy, node]
        ids = [phone for phone, name in sources.items() if name in node.phones] + [0] * (None in node.phones)
        yes, no = event_map(node.yes, copy), event_map(node.no, copy)
        return Split(0 if node.side == "left" else 2, frozenset(ids or [max(sources) + 1]), yes, no)

    rows, logs = [], []
    for phone, name in sources.items():
        shape, hmm = lang.topology[phone], model.hmm(name)
        for index, state in enumerate(shape[:-1]):
            position, root, copy = plans[phone][state.pdf_class]
            for leaf in sorted(set(leaves(root))):
                matrix = model.matrix(name, hmm._replace(states=(leaf,) * len(hmm.states)))
                rows.append([phone, index, pdfs[copy, leaf], pdfs[copy, leaf]])
                logs.append(np.log(_chances(shape, index, matrix, position)))
    by_phone = tuple(
        Lookup(PDF_CLASS, tuple(event_map(root, copy) for _, root, copy in plans[phone])) if phone in plans else None
        for phone in range(max(plans) + 1)
    )
    pdf_states = (np.arange(len(used)), np.array(used)[:, 1], np.ones(len(used)))
    return System(
        lang.symbols,
        Transitions(lang.topology, np.array(rows), np.concatenate(logs)),
        ContextTree(1 + 2 * centre, centre, Lookup(centre, by_phone)),
        model.mixtures.blend(*pdf_states),
        lang.pause,
        adapted.mixtures.blend(*pdf_states) if adapted else None,
    )


def _check_shape(model: AcousticModel) -> None:
    for problem, present in {
        "several streams": len(model.streams) > 1 or model.streams[0].exponents is not None,
        "full covariances": model.streams[0].gaussians.full,
        "a tied list of triphones; convert the monophones, and let steps/train_deltas.sh tie": model.has_tied_list,
    }.items():
        if present:
            raise XlingualError(f"Kaldi's GMM systems have no counterpart of {problem}")


def _own_lang(model: AcousticModel) -> Lang:
    """Silences come first, as in the `phones.txt` that utils/prepare_lang.sh makes."""
    names = [name for name in (*model.hmms, *model.aliases) if name != SHORT_PAUSE or not model.silence]
    if not model.word_positions:
        names.sort(key=lambda name: (name != model.silence, is_speech(name), name))
    if odd := [name for name in names if not is_phone(name)]:
        raise XlingualError(f"Kaldi cannot have phones called {some(map(repr, odd))}")
    matrices = [model.transitions[model.hmm(name).transitions] for name in names]
    if odd := [name for name, matrix in zip(names, matrices, strict=True) if matrix[0, 2:].any()]:
        logger.warning("Kaldi enters a phone only at its first state; other entry arcs are dropped from %s", some(odd))
    if SHORT_PAUSE in model.hmms and SHORT_PAUSE not in names:
        logger.info("%s is left out: Kaldi has no tee models, and makes silence optional in its lexicon", SHORT_PAUSE)
    topology = dict(enumerate(map(_shape, matrices), 1))
    return Lang(dict(enumerate(["<eps>", *names])), topology, pause=model.silence)


def _shape(matrix: Floats) -> Shape:
    """The arcs of a transition matrix, with the starting probabilities that Kaldi's own topologies have."""
    states = []
    for index, row in enumerate(matrix[1:-1, 1:]):
        # Kaldi wants an arc into every state, which one that was only entered directly would lack.
        targets = sorted({*np.flatnonzero(row).tolist(), *[index + 1] * (not matrix[1 : index + 2, index + 2].any())})
        loops = index in targets and len(targets) > 1
        onward = (0.25 if loops else 1) / (len(targets) - loops)
        states.append(State(index, index, tuple((to, 0.75 if loops and to == index else onward) for to in targets)))
    return (*states, FINAL)


def _sources(model: AcousticModel, lang: Lang) -> Mapping[int, str]:
    """For each phone id, the name of the HMM that it takes after."""
    names = {phone: lang.symbols[phone] for phone in sorted(lang.topology)}
    plain, sources, missing = plain_names(names), {}, set[str]()
    for phone, name in names.items():
        own = model.spelling(plain[phone])
        if (
            model.silence
            and (plain[phone] == lang.pause or is_silence(plain[phone]))
            and (not own or model.is_tee(own))
        ):
            own = model.silence
        if own is None and is_speech(plain[phone]) and name not in lang.silences:
            missing.add(plain[phone])
        sources[phone] = variant(model, own or SPOKEN_NOISE, name[len(plain[phone]) + 1 :])
    if 2 * len(missing) > len(set(plain.values())):
        raise XlingualError(f"the lang folder is of another phone set: the model lacks {some(sorted(missing))}")
    if missing:
        logger.warning(
            "the model lacks these phones of the lang folder, which start as spoken noise: %s",
            some(sorted(missing), 40),
        )
    taken = {model.phone_of(name) for name in sources.values()}
    if unused := [phone for phone in model.phones if is_speech(phone) and phone not in taken]:
        logger.warning("the lang folder lacks these phones, which are left out: %s", some(unused, 40))
    return sources


def _positions(classes: int, states: int) -> list[int]:
    """The state of the model for each pdf class. The ends stay the ends, and the rest is spread evenly."""
    if classes == 1:
        return [states // 2]
    first, inner = (1, states - 2) if states > 2 else (0, states)
    return [0, *(first + int((index + 0.5) * inner / (classes - 2)) for index in range(classes - 2)), states - 1]


def _chances(shape: Shape, index: int, matrix: Floats, position: int) -> Floats:
    """The probabilities of a state's arcs: the model's if it has as many states, else only that of staying."""
    targets, priors = map(np.array, zip(*shape[index].arcs, strict=True))
    if len(matrix) == len(shape) + 1:
        chances = np.where((own := matrix[index + 1, targets + 1]) > 0, own, _FLOOR)
    else:
        stay, loops = np.clip(matrix[position + 1, position + 1], _FLOOR, 1 - _FLOOR), targets == index
        chances = np.where(loops, stay, (1 - stay) * priors / (priors[~loops].sum() or 1))
    return chances / chances.sum()
