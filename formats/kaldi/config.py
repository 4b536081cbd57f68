"""Kaldi's option files, and the front ends that its scripts compute from them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files.reading import PathLike, read_lines, to_number
from xlingual.formats.kaldi.recipe import feature_confs
from xlingual.formats.kaldi.timing import USUAL_SHIFT, number_in
from xlingual.frontend import Cepstra, Deltas, Drop, FrontEnd, Normalise, Splice, Stage, Transform

STOCK_STAGES = (Normalise("speaker"), Deltas(pad_once=True))
_TAPERS = ("povey", "hamming", "hanning", "rectangular")
_DEFAULTS: dict[str, Any] = {
    "use-energy": True, "sample-frequency": 16000.0, "frame-length": 25.0, "frame-shift": 10.0, "snip-edges": True,
    "window-type": "povey", "preemphasis-coefficient": 0.97, "remove-dc-offset": True, "dither": 1.0,
    "num-mel-bins": 23, "low-freq": 20.0, "high-freq": 0.0, "num-ceps": 13, "cepstral-lifter": 22.0,
    "energy-floor": 0.0, "raw-energy": True, "htk-compat": False, "channel": -1,
}  # fmt: skip
_PLP_DEFAULTS = {"lpc-order": 12, "compress-factor": 0.33333, "cepstral-scale": 1.0}
_FBANK_DEFAULTS = {"use-energy": False, "use-log-fbank": True, "use-power": True}
# Options that we take only at the value that changes nothing, and those that never change the numbers.
_FIXED = {"round-to-power-of-two": True, "vtln-warp": 1.0, "subtract-mean": False, "vtln-map": ""}
_HARMLESS = {
    "allow-downsample", "allow-upsample", "vtln-low", "vtln-high", "blackman-coeff", "debug-mel",
    "max-feature-vectors", "min-duration", "output-format", "verbose", "print-args", "write-utt2dur",
}  # fmt: skip


def read_options(
    paths: Sequence[PathLike], defaults: dict[str, Any], ignored: Sequence[str] | None = ()
) -> dict[str, Any]:
    """`defaults`, overridden by each file's `--name=value` and typed like them. `ignored` is None for all others."""
    options = dict(defaults)
    for path in paths:
        for number, line in read_lines(path):
            for word in line.partition("#")[0].split():
                name, _, text = word.removeprefix("--").partition("=")
                name = name.replace("_", "-").lower()
                is_known = word.startswith("--") and (name in defaults or name in (ignored or ()))
                if ignored is not None and not is_known:
                    raise FormatError(
                        path, f"expected an option such as --{next(iter(defaults))}, found {word[:40]!r}", number
                    )
                if name in defaults:
                    options[name] = _typed(text.strip("\"'"), defaults[name], name, path, number)
    return options


def _typed(text: str, default: object, name: str, path: PathLike, line: int) -> object:
    if isinstance(default, bool):
        if text.lower() not in ("", "true", "t", "1", "false", "f", "0"):
            raise FormatError(path, f"expected true or false for --{name}, found {text[:40]!r}", line)
        return text.lower() in ("", "true", "t", "1")
    if isinstance(default, int | float):
        number = to_number(text, f"--{name}", path, line)
        if type(default)(number) != number:
            raise FormatError(path, f"expected a whole number for --{name}, found {text[:40]!r}", line)
        return type(default)(number)
    return text


def is_kaldi_config(path: PathLike) -> bool:
    """A `.conf` of nothing but comments is Kaldi's too: it asks for the defaults."""
    lines = [line for _, line in read_lines(path)]
    first = next((line for line in lines if not line.startswith("#") or line.startswith("#include")), None)
    return first.startswith("--") if first else Path(path).suffix == ".conf"


def find_mfcc_conf(folder: PathLike) -> Path | None:
    """The likeliest option file of a folder's features, which may be PLP or filterbanks too."""
    return next(iter(feature_confs(folder)), None)


def described_cepstra(folder: PathLike, width: int, sample_rate: float | None = None) -> dict[Cepstra, Path]:
    """What the option files around a folder can make of this width, likeliest first.

    A file that cannot be read is an error unless a likelier one fits.
    """
    found: dict[Cepstra, Path] = {}
    for conf in feature_confs(folder):
        try:
            cepstra = read_cepstra([conf], sample_rate)
        except FormatError:
            if found:
                continue
            raise
        if cepstra.dimension == width:
            found.setdefault(cepstra, conf)
    return found


def described_shift(folder: Path) -> float:
    """Seconds between the frames of a data or experiment folder, as its files have it."""
    shift = USUAL_SHIFT
    if conf := find_mfcc_conf(folder):
        # The other options may be of features that we cannot compute.
        options = {"frame-shift": 10.0, "sample-frequency": 16000.0}
        milliseconds, rate = read_options([conf], options, ignored=None).values()
        if rate * milliseconds >= 1000:
            shift = int(rate * milliseconds / 1000 + 1e-6) / rate
    noted = number_in(folder / "frame_shift", shift)
    return shift if abs(noted - shift) < 0.001 else noted  # the scripts note whole milliseconds


def _own_defaults(paths: Sequence[PathLike]) -> dict[str, Any]:
    """The options that only this file's program has. Its name tells the program, or else its use of them."""
    name = Path(paths[-1]).name.lower()
    if "pitch" in name:
        raise FormatError(paths[-1], "Kaldi's pitch features cannot be computed; give them in feats.scp")
    if "plp" in name or "fbank" in name:
        return _PLP_DEFAULTS if "plp" in name else _FBANK_DEFAULTS
    given = read_options(paths, dict.fromkeys(_PLP_DEFAULTS, ""), ignored=None)
    return _PLP_DEFAULTS if any(given.values()) and "mfcc" not in name else {}


def read_cepstra(paths: Sequence[PathLike], sample_rate: float | None = None) -> Cepstra:
    """The options of compute-mfcc-feats, or of compute-plp-feats or compute-fbank-feats if the file's name says so."""
    options = read_options(paths, _DEFAULTS | _FIXED | _own_defaults(paths), [*_HARMLESS])
    try:
        if changed := [key for key, value in _FIXED.items() if options[key] != value]:
            raise XlingualError(f"--{changed[0]} is not supported")
        return kaldi_cepstra(options | ({"sample-frequency": sample_rate} if sample_rate else {}))
    except XlingualError as error:
        raise FormatError(paths[-1], str(error)) from None


def kaldi_cepstra(given: dict[str, Any]) -> Cepstra:
    """From options by Kaldi's names. Those left out have the defaults of compute-mfcc-feats."""
    options = _DEFAULTS | given
    rate, high, energy = options["sample-frequency"], options["high-freq"], options["use-energy"]
    if options["window-type"] not in _TAPERS:
        raise XlingualError(f"the window must be one of {', '.join(_TAPERS)}, not {options['window-type']!r}")
    if not rate or not -rate / 2 < high <= rate / 2:
        raise XlingualError(f"an upper band edge of {high:g} Hz does not fit a sample rate of {rate:g} Hz")
    banks = "use-log-fbank" in options
    plp = "lpc-order" in options
    if plp and options["num-ceps"] > options["lpc-order"] + 1:
        raise XlingualError(f"an LPC order of {options['lpc-order']} cannot give {options['num-ceps']} cepstra")
    if not (banks or plp) and options["num-ceps"] > options["num-mel-bins"]:
        raise XlingualError(f"{options['num-mel-bins']} mel bins cannot give {options['num-ceps']} cepstra")
    if (lifter := options["cepstral-lifter"]) and not 1 <= lifter <= 1000:
        raise XlingualError(f"the lifter must be 0, or from 1 to 1000, not {lifter:g}")
    cepstra = Cepstra(
        kind="mfcc" if not banks else "fbank" if options["use-log-fbank"] else "melspec",
        recipe="kaldi",
        sample_rate=rate,
        window=options["frame-length"] / 1000,
        shift=options["frame-shift"] / 1000,
        centred=not options["snip-edges"],
        taper=options["window-type"],
        preemphasis=options["preemphasis-coefficient"],
        remove_dc=options["remove-dc-offset"],
        dither=options["dither"],
        power=options.get("use-power", True),
        channels=options["num-mel-bins"],
        low=options["low-freq"],
        high=high if high > 0 else rate / 2 + high if high else None,
        count=options["num-ceps"] - 1,
        lifter=lifter,
        c0=not (energy or banks),
        zeroth_first=not options["htk-compat"],
        energy=energy,
        raw_energy=options["raw-energy"],
        energy_floor=options["energy-floor"],
        audio_channel=None if options["channel"] == -1 else options["channel"],
    )
    if not plp:
        return cepstra
    return replace(
        cepstra,
        kind="plp",
        lpc_order=options["lpc-order"],
        compression=options["compress-factor"],
        scale=options["cepstral-scale"],
    )


def stock_cepstra(sample_rate: float = 16000.0) -> Cepstra:
    """What nearly every recipe's mfcc.conf asks for."""
    return kaldi_cepstra({"use-energy": False, "sample-frequency": sample_rate})


def stored_cepstra(width: int, shift: float = 0.01) -> Cepstra:
    """Features of Kaldi's of which only the size is known."""
    return Cepstra(kind="user", recipe="kaldi", count=width, c0=False, shift=shift)


def alike(first: Cepstra, second: Cepstra) -> bool:
    """Whether a model of one takes the other."""
    return replace(first, dither=second.dither, audio_channel=second.audio_channel) == second


def with_stock_stages(front_end: FrontEnd) -> FrontEnd:
    """Kaldi's statics with what its scripts add for training. Wide frames of unknown make may have that already."""
    cepstra = front_end.cepstra
    statics = cepstra.recipe == "kaldi" and not front_end.stages and (front_end.stated or cepstra.dimension < 26)
    return replace(front_end, stages=STOCK_STAGES) if statics else front_end


def mfcc_options(cepstra: Cepstra) -> dict[str, Any] | None:
    """The options under which compute-mfcc-feats or compute-plp-feats gives these features, if there are any."""
    options = {
        "use-energy": cepstra.energy,
        "sample-frequency": cepstra.sample_rate or 16000.0,
        "frame-length": round(cepstra.window * 1000, 6),
        "frame-shift": round(cepstra.shift * 1000, 6),
        "snip-edges": not cepstra.centred,
        "window-type": cepstra.taper,
        "preemphasis-coefficient": cepstra.preemphasis,
        "remove-dc-offset": cepstra.remove_dc,
        "dither": cepstra.dither,
        "num-mel-bins": cepstra.channels,
        "low-freq": cepstra.low or 0.0,
        "high-freq": cepstra.high or 0.0,
        "num-ceps": cepstra.count + 1,
        "cepstral-lifter": cepstra.lifter,
        "energy-floor": cepstra.energy_floor,
        "raw-energy": cepstra.raw_energy,
        "htk-compat": not cepstra.zeroth_first,
        "channel": -1 if cepstra.audio_channel is None else cepstra.audio_channel,
    }
    if cepstra.kind == "plp":
        options["lpc-order"] = cepstra.lpc_order
        options["compress-factor"] = cepstra.compression
        options["cepstral-scale"] = cepstra.scale
    most = {"mfcc": cepstra.channels - 1, "plp": cepstra.lpc_order}.get(cepstra.kind, 0)
    if cepstra.recipe != "kaldi" or cepstra.count > most:
        return None
    same = replace(kaldi_cepstra(options), window=cepstra.window, shift=cepstra.shift, low=cepstra.low) == cepstra
    return options if same else None


def conf_lines(options: dict[str, Any]) -> list[str]:
    defaults = _DEFAULTS | _PLP_DEFAULTS
    shown = {k: v for k, v in options.items() if v != defaults[k] or k in ("use-energy", "sample-frequency")}
    return [option_text(name, value) for name, value in (shown | {"allow-downsample": True}).items()]


def option_text(name: str, value: object) -> str:
    return f"--{name}={f'{value:.10g}' if isinstance(value, float) else str(value).lower()}"


class Pipeline(NamedTuple):
    """What Kaldi's scripts do to `feats.scp`: apply-cmvn, then either add-deltas or splice-feats and a matrix."""

    normalise: Normalise | None
    windows: tuple[int, ...] = ()
    splice: Splice | None = None
    matrix: Floats | None = None

    def stages(self) -> tuple[Stage, ...]:
        transform = None if self.matrix is None else Transform(self.matrix)
        steps = (self.normalise, self.splice, transform or (self.windows and Deltas(self.windows, pad_once=True)))
        return tuple(step for step in steps if step)


def pipeline_of(front_end: FrontEnd, splice: Splice | None = None) -> Pipeline | None:
    """None if Kaldi's scripts cannot run these stages. A matrix is made for `splice` where that is fixed."""
    stages, width, normalise = list(front_end.stages), front_end.cepstra.dimension, None
    if stages and isinstance(first := stages[0], Normalise) and first.columns in (None, width):
        normalise, stages = first, stages[1:]
    if not stages and splice is None:
        return Pipeline(normalise)
    needed, rest = Splice(0, 0), stages[1:]
    match stages[0] if stages else None:
        case Deltas(windows, pad_once) if pad_once or len(windows) == 1:
            if not rest and (windows == (2, 2) if splice else len(set(windows)) == 1):
                return Pipeline(normalise, windows)
            needed = Splice(sum(windows), sum(windows))
        case Splice() as needed:
            pass
        case _:
            rest = stages
    splice = splice or needed
    if (
        needed.left > splice.left
        or needed.right > splice.right
        or not all(isinstance(s, Drop | Transform) for s in rest)
    ):
        return None
    return Pipeline(normalise, (), splice, _matrix_of(stages, splice, width))


def _matrix_of(stages: Sequence[Any], splice: Splice, width: int) -> Floats:
    """The stages are linear in the spliced frames, so their response to each impulse is a column."""
    inputs = splice.width(width)
    responses = []
    for impulse in np.eye(inputs + 1, inputs, dtype=np.float32):
        frames = impulse.reshape(-1, width)
        for stage in stages:
            frames = stage(frames)
        responses.append(frames[splice.left])
    offset = responses.pop()
    columns = [response - offset for response in responses]
    return np.array([*columns, offset] if offset.any() else columns).T


def read_pipeline(folder: Path, matrix: Floats | None) -> Pipeline:
    """From the option files of an experiment, with the defaults of Kaldi's programs where one is absent."""

    def options(name: str, defaults: dict[str, Any]) -> list[Any]:
        return list(read_options([folder / name] if (folder / name).is_file() else [], defaults).values())

    means, variances = options("cmvn_opts", {"norm-means": True, "norm-vars": False})
    normalise = Normalise("speaker", variances) if means else None
    if matrix is not None:
        return Pipeline(normalise, (), Splice(*options("splice_opts", {"left-context": 4, "right-context": 4})), matrix)
    order, window = options("delta_opts", {"delta-order": 2, "delta-window": 2})
    if not 0 <= order <= 9:
        raise FormatError(folder / "delta_opts", f"expected an order from 0 to 9, found {order}")
    return Pipeline(normalise, (window,) * order)


def pipeline_files(pipeline: Pipeline) -> dict[str, str]:
    """The text of each option file."""
    normalise, windows, splice, _ = pipeline
    files = {"cmvn_opts": "--norm-means=false" if not normalise else "--norm-vars=true" * normalise.variances}
    if splice:
        files["splice_opts"] = f"--left-context={splice.left} --right-context={splice.right}"
    elif windows != (2, 2):
        files["delta_opts"] = f"--delta-order={len(windows)}" + "".join(f" --delta-window={w}" for w in windows[:1])
    return files
