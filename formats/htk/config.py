"""HTK's configuration files, as far as they describe features."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files.reading import PathLike, locate, read_lines, to_number
from xlingual.formats.files.writing import write_lines
from xlingual.formats.htk.kind import USER, Kind, coding_of, front_end_for
from xlingual.frontend import Cepstra, FrontEnd
from xlingual.frontend.cepstra import COMPUTABLE

_LINE = re.compile(r"(?:(\w+)\s*:\s*)?(\w+)\s*=\s*(\"[^\"]*\"|'[^']*'|[^\s#]+)\s*(?:#.*)?")
_INCLUDE = re.compile(r'#include\s+"(.+)"')
_RATES = (8000, 11025, 12000, 16000, 20000, 22050, 24000, 32000, 44100, 48000)
_BANKS = ("fbank", "melspec")
_LARGEST = 1e9
_SIDES = ("LEFT", "RIGHT")
_OCTAL = re.compile(r"0[0-7]{1,12}")  # HShell reads integers as C does
# Whose word counts for a setting, the strongest first. HTK ignores it under any other module.
_READERS = {
    "STEREOMODE": ("HWAVE", ""),
    "SOURCERATE": ("HPARM", "", "HWAVE"),
    "SOURCEFORMAT": ("HPARM", "", "HWAVE"),
}
_WINDOWS = ("DELTAWINDOW", "ACCWINDOW", "THIRDWINDOW")

_Options = dict[str, tuple[str, bool | int | float]]  # each setting, with its option of Cepstra and HTK's default
_OPTIONS: _Options = {
    "PREEMCOEF": ("preemphasis", 0.97),
    "ZMEANSOURCE": ("remove_dc", False),
    "USEPOWER": ("power", False),
    "NUMCHANS": ("channels", 20),
    "NUMCEPS": ("count", 12),
    "CEPLIFTER": ("lifter", 22.0),
}
_PLP_OPTIONS: _Options = {
    "LPCORDER": ("lpc_order", 12),
    "COMPRESSFACT": ("compression", 0.33),
}
_ENERGY_OPTIONS: _Options = {
    "RAWENERGY": ("raw_energy", True),
    "ENORMALISE": ("normalise_energy", True),
    "ESCALE": ("energy_scale", 0.1),
    "SILFLOOR": ("silence_floor", 50.0),
}
# Settings that change the features in ways that we do not compute, with the values that change nothing.
_UNSUPPORTED = {
    "SIMPLEDIFFS": "F", "DOUBLEFFT": "F", "V1COMPAT": "F", "WARPFREQ": "1", "CEPSCALE": "1",
    "CMEANDIR": "", "VARSCALEDIR": "", "VARSCALEFN": "", "MATTRANFN": "", "FOURTHWINDOW": "", "HIGHDIFF": "F",
    "CMEANMASK": "", "VARSCALEMASK": "", "SIDEXFORMMASK": "", "USEOLDXFORMCVN": "F",
}  # fmt: skip
CODING_KEYS = frozenset(
    {*_OPTIONS, *_PLP_OPTIONS, *_WINDOWS, "TARGETRATE", "WINDOWSIZE", "USEHAMMING", "LOFREQ", "HIFREQ"}
)


@dataclass(frozen=True)
class Setting:
    text: str
    path: PathLike
    line: int

    def refuse(self, problem: str) -> FormatError:
        return FormatError(self.path, problem, self.line)

    def value(self) -> str | float:
        """The same for every spelling of one value."""
        try:
            return float(self.text)
        except ValueError:
            return {"TRUE": "T", "FALSE": "F"}.get(self.text.upper(), self.text.upper())


class Config(dict[str, Setting]):
    """Settings by name, in capitals."""

    path: PathLike = "the config"

    def typed(self, key: str, default: Any) -> Any:
        if (setting := self.get(key)) is None:
            return default
        if not isinstance(default, bool):
            text = str(int(setting.text, 8)) if _OCTAL.fullmatch(setting.text) else setting.text
            number = to_number(text, key, setting.path, setting.line)
            if abs(number) > _LARGEST or type(default)(number) != number:
                raise setting.refuse(f"{setting.text} is not a value that {key} can take")
            return type(default)(number)
        if setting.value() not in ("T", "F"):
            raise setting.refuse(f"expected T or F for {key}, found {setting.text!r}")
        return setting.value() == "T"

    @property
    def kind(self) -> Kind | None:
        if (setting := self.get("TARGETKIND")) is None:
            return None
        if (kind := Kind.parse(setting.text)) is None:
            raise setting.refuse(f"{setting.text!r} is not a parameter kind")
        return kind.minus("CK")

    @property
    def windows(self) -> tuple[int, ...]:
        return tuple(self.typed(key, 2) for key in _WINDOWS)

    @property
    def audio_channel(self) -> int | None:
        """HTK takes the mean of both channels for any word but LEFT and RIGHT."""
        if (setting := self.get("STEREOMODE")) is None or setting.value() not in _SIDES:
            return None
        if setting.text not in _SIDES:
            raise setting.refuse(f"HTK would mix both channels; write {setting.value()} in capitals")
        return _SIDES.index(setting.text)

    def cepstra(self, kind: Kind) -> Cepstra | None:
        """None if the file only says how to load stored features: HTK cannot code without TARGETRATE."""
        for key, harmless in _UNSUPPORTED.items():
            if key in self and self[key].value() != Setting(harmless, "", 0).value():
                raise self[key].refuse(f"{key} is not supported")
        if "TARGETRATE" not in self:
            return None
        period = self.typed("SOURCERATE", 0.0)
        low, high = self.typed("LOFREQ", -1.0), self.typed("HIFREQ", -1.0)
        options = {name: self.typed(key, default) for key, (name, default) in _options(kind).items()}
        with self._blaming_the_file():
            cepstra = Cepstra(
                sample_rate=_sample_rate(period) if period > 0 else None,
                window=self.typed("WINDOWSIZE", 256000.0) / 1e7,
                shift=self.typed("TARGETRATE", 0.0) / 1e7,
                taper="hamming" if self.typed("USEHAMMING", True) else "rectangular",
                dither=abs(self.typed("ADDDITHER", 0.0)) / 3**0.5,  # HTK's is uniform
                low=low if low > 0 else None,
                high=high if high > 0 else None,
                audio_channel=self.audio_channel,
                **options,
            )
        return _with_period(cepstra, period)

    def check_size(self, cepstra: Cepstra) -> None:
        """A model's vectors imply how many statics it takes, which must be what the config makes, if it says."""
        key, size = ("NUMCHANS", cepstra.channels) if cepstra.kind in _BANKS else ("NUMCEPS", cepstra.count)
        if cepstra.kind in COMPUTABLE and self.typed(key, size) != size:
            raise self[key].refuse(f"{key} is {self[key].text}, but the model takes {size}; name its config with -C")

    def front_end(self) -> FrontEnd:
        """The features that HCopy makes under this configuration."""
        if (kind := self.kind) is None or (cepstra := self.cepstra(kind)) is None:
            raise FormatError(self.path, "expected both TARGETKIND and TARGETRATE")
        statics = (cepstra.channels if kind.base.lower() in _BANKS else cepstra.count) + kind.energies
        with self._blaming_the_file():
            return front_end_for(kind, statics * kind.orders - ("N" in kind), cepstra, self.windows)

    @contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        try:
            yield
        except FormatError:
            raise
        except XlingualError as error:
            raise FormatError(self["TARGETRATE"].path, str(error)) from None


def _options(kind: Kind) -> _Options:
    return _OPTIONS | (_PLP_OPTIONS if kind.base == "PLP" else {}) | (_ENERGY_OPTIONS if "E" in kind else {})


def _sample_rate(period: float) -> float:
    """People round the period, so take the usual rate that it stands for."""
    return float(next((rate for rate in _RATES if abs(1e7 / rate - period) < 1), 1e7 / period))


def _with_period(cepstra: Cepstra, period: float) -> Cepstra:
    """HTK counts samples by the period as it was written, so 226.76 shifts by 440 of them where 44.1 kHz gives 441."""
    if (rate := cepstra.sample_rate) is None:
        return cepstra
    written = replace(cepstra, sample_period=period)
    same = written.in_samples(rate) == cepstra.in_samples(rate) and int(period) == int(1e7 / rate)
    return cepstra if same else written


def _period(cepstra: Cepstra) -> float | None:
    """Rounded down, since HTK would lose a sample of each window and shift to the least excess."""
    if cepstra.sample_rate is None:
        return None
    return math.floor(1e13 / cepstra.assumed_rate(cepstra.sample_rate) + 1e-3) / 1e6


def read_config(paths: Sequence[PathLike]) -> Config:
    """As with several -C options: later lines override earlier ones, but never one that names its module."""
    config = Config()
    given: dict[str, dict[str, Setting]] = {}
    for path in paths:
        for module, key, setting in _settings(path, {os.path.realpath(path)}):
            given.setdefault(key, {})[module] = setting
        config.path = path
    for key, settings in given.items():
        if heard := [settings[module] for module in _READERS.get(key, ("HPARM", "")) if module in settings]:
            config[key] = heard[0]
    return config


def _settings(path: PathLike, included: set[str]) -> Iterator[tuple[str, str, Setting]]:
    """Each line's module, which may be empty, its name and its value."""
    for number, line in read_lines(path):
        if include := _INCLUDE.match(line):
            other = locate(include[1], path)
            if (real := os.path.realpath(other)) in included:
                raise FormatError(path, f"{other} is included twice", number)
            included.add(real)
            yield from _settings(other, included)
        elif match := _LINE.fullmatch(line):
            yield (match[1] or "").upper(), match[2].upper(), Setting(match[3].strip("\"'"), path, number)
        elif not line.startswith("#"):
            raise FormatError(path, f"expected NAME = value, found {line[:60]!r}", number)


def write_config(path: PathLike, front_end: FrontEnd, extra: Sequence[str] = ()) -> None:
    """A config under which HTK's tools read WAV files, or USER files if it cannot compute this front end."""
    coding, cepstra = coding_of(front_end), front_end.cepstra
    values: dict[str, object] = {"TARGETKIND": coding.kind if coding else USER}
    if coding:
        values |= {key: window for key, window in zip(_WINDOWS, coding.windows, strict=False) if window != 2}
    if coding and front_end.stated and cepstra.kind in COMPUTABLE:
        values |= {
            "SOURCEFORMAT": "WAV",
            "SOURCERATE": _period(cepstra),
            "STEREOMODE": None if cepstra.audio_channel is None else _SIDES[cepstra.audio_channel],
            "TARGETRATE": cepstra.shift * 1e7,
            "WINDOWSIZE": cepstra.window * 1e7,
            "USEHAMMING": cepstra.taper == "hamming",
            "ADDDITHER": cepstra.dither * 3**0.5 or None,
            "LOFREQ": cepstra.low,
            "HIFREQ": cepstra.high,
        } | {key: getattr(cepstra, name) for key, (name, _) in _options(coding.kind).items()}
    write_lines(path, [*(f"{key} = {_text(value)}" for key, value in values.items() if value is not None), *extra])


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "FT"[value]
    return f"{value:.10g}" if isinstance(value, float) else str(value)
