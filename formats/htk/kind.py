"""Parameter kinds such as MFCC_0_D_A, and the front ends that they stand for."""

from dataclasses import dataclass, replace

import numpy as np

from xlingual.base.arrays import Ints
from xlingual.errors import XlingualError
from xlingual.frontend import Cepstra, Deltas, Drop, FrontEnd, Normalise, Stage, Transform

BASES = (
    "WAVEFORM", "LPC", "LPREFC", "LPCEPSTRA", "LPDELCEP", "IREFC",
    "MFCC", "FBANK", "MELSPEC", "USER", "DISCRETE", "PLP",
)  # fmt: skip
_BITS = {letter: 0x40 << i for i, letter in enumerate("ENDACZK0VT")}
_PRINT_ORDER = "EDNATCKZ0V"


@dataclass(frozen=True)
class Kind:
    base: str
    qualifiers: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, text: str) -> Kind | None:
        base, *qualifiers = text.upper().split("_")
        return cls(base, frozenset(qualifiers)) if base in BASES and set(qualifiers) <= set(_BITS) else None

    @classmethod
    def from_code(cls, code: int) -> Kind | None:
        qualifiers = frozenset(letter for letter, bit in _BITS.items() if code & bit)
        return cls(BASES[code & 0x3F], qualifiers) if code & 0x3F < len(BASES) else None

    @property
    def code(self) -> int:
        return BASES.index(self.base) + sum(_BITS[letter] for letter in self.qualifiers)

    def __str__(self) -> str:
        return "_".join([self.base, *(letter for letter in _PRINT_ORDER if letter in self)])

    def __contains__(self, qualifier: str) -> bool:
        return qualifier in self.qualifiers

    def plus(self, qualifiers: str) -> Kind:
        return Kind(self.base, self.qualifiers | set(qualifiers))

    def minus(self, qualifiers: str) -> Kind:
        return Kind(self.base, self.qualifiers - set(qualifiers))

    @property
    def orders(self) -> int:
        """Statics, and each order of differences."""
        return 1 + sum(letter in self for letter in "DAT")

    @property
    def energies(self) -> int:
        return ("0" in self) + ("E" in self)

    def coefficients(self, dimension: int) -> int:
        """How many statics, apart from c0 and energy, a vector of this size has."""
        statics, rest = divmod(dimension + ("N" in self), self.orders)
        if rest or statics <= self.energies or ("N" in self and not (self.energies and "D" in self)):
            raise XlingualError(f"vectors of {dimension} numbers cannot be {self}")
        return statics - self.energies


USER = Kind("USER")


def front_end_for(
    kind: Kind,
    dimension: int,
    options: Cepstra | None = None,
    windows: tuple[int, ...] = (2, 2, 2),
    transform: Transform | None = None,
    before_qualifiers: bool = False,
) -> FrontEnd:
    """The chain that HTK runs for a model of this kind and size. Without `options` it is not `stated`."""
    if kind.base in ("DISCRETE", "WAVEFORM") or "V" in kind:
        raise XlingualError(f"{kind} models are not supported")
    if transform is None:
        count = kind.coefficients(dimension)
    else:
        count = (kind.minus("DATN") if before_qualifiers else kind).coefficients(transform.matrix.shape[1])
    cepstra = replace(options or Cepstra(), kind=kind.base.lower(), c0="0" in kind, energy="E" in kind)
    cepstra = replace(cepstra, **{"channels" if kind.base in ("FBANK", "MELSPEC") else "count": count})  # type: ignore[arg-type]

    stages: list[Stage] = [transform] if transform and before_qualifiers else []
    statics = FrontEnd(cepstra, tuple(stages)).dimension
    if "Z" in kind:
        stages.append(Normalise(columns=statics if stages else statics - cepstra.energy))
    if kind.orders > 1:
        stages.append(Deltas(windows[: kind.orders - 1]))
    if "N" in kind:
        stages.append(Drop(statics - 1))
    if transform and not before_qualifiers:
        stages.append(transform)
    front_end = FrontEnd(cepstra, tuple(stages), stated=options is not None)
    if front_end.dimension != dimension:
        raise XlingualError(f"the input transform gives {front_end.dimension} numbers, not {dimension}")
    return front_end


@dataclass(frozen=True)
class Coding:
    """A front end in HTK's terms."""

    kind: Kind
    windows: tuple[int, ...] = ()
    transform: Transform | None = None
    before_qualifiers: bool = False


def coding_of(front_end: FrontEnd) -> Coding | None:
    """None if HTK cannot compute this front end, so that it must be given the frames as USER files."""
    cepstra, stages = front_end.cepstra, front_end.stages
    if cepstra.recipe != "htk" or cepstra.zeroth_first or cepstra.centred or cepstra.kind.upper() not in BASES:
        return None
    if cepstra.scale != 1 or (cepstra.audio_channel or 0) > 1:
        return None
    windows = next((stage.windows for stage in stages if isinstance(stage, Deltas)), ())
    if windows and cepstra.c0 and cepstra.energy:  # HParm's ValidConversion refuses this
        return None
    transform = next((stage for stage in stages if isinstance(stage, Transform)), None)
    kinds = {type(stage) for stage in stages}
    letters = "0" * cepstra.c0 + "E" * cepstra.energy + "Z" * (Normalise in kinds) + "N" * (Drop in kinds)
    kind = Kind(cepstra.kind.upper()).plus(letters + "DAT"[: len(windows)])
    coding = Coding(kind, windows, transform, transform is not None and transform is not stages[-1])
    try:
        rebuilt = front_end_for(kind, front_end.dimension, cepstra, windows, transform, coding.before_qualifiers)
    except XlingualError:
        return None
    return coding if (rebuilt.cepstra, rebuilt.stages) == (cepstra, stages) else None


def stream_columns(kind: Kind, widths: list[int]) -> list[Ints]:
    """The columns that each stream reads. HTK's standard splits gather the energy terms in the last."""
    columns = np.arange(sum(widths))
    gathered = len(widths) == 2 or len(widths) == kind.orders + 1
    if kind.energies and gathered and len(widths) > 1 and widths[-1] == kind.orders - ("N" in kind):
        statics = (sum(widths) + ("N" in kind)) // kind.orders
        is_energy = np.arange(statics * kind.orders) % statics == statics - 1
        is_energy = np.delete(is_energy, statics - 1) if "N" in kind else is_energy
        columns = np.concatenate([columns[~is_energy], columns[is_energy]])
    return np.split(columns, np.cumsum(widths)[:-1])
