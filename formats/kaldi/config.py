"""Kaldi's option files, and the front ends that its scripts compute from them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xlingual.arrays import Floats
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.reading import PathLike, read_lines, to_number
from xlingual.frontend import Cepstra, Deltas, Drop, FrontEnd, Normalise, Splice, Stage, Transform

MFCC_CONF = Path("conf", "mfcc.conf")
STOCK_STAGES = (Normalise("speaker"), Deltas(pad_once=True))
_TAPERS = ("povey", "hamming", "hanning", "rectangular")
_DEFAULTS: dict[str, Any] = {
    "use-energy": True, "sample-frequency": 16000.0, "frame-length": 25.0, "frame-shift": 10.0, "snip-edges": True,
    "window-type": "povey", "preemphasis-coefficient": 0.97, "remove-dc-offset": True, "dither": 1.0,
    "num-mel-bins": 23, "low-freq": 20.0, "high-freq": 0.0, "num-ceps": 13, "cepstral-lifter": 22.0,
    "energy-floor": 0.0, "raw-energy": True, "htk-compat": False,
}  # fmt: skip
_FBANK_DEFAULTS = {"use-energy": False, "use-log-fbank": True, "use-power": True}
# Options that we take only at the value that changes nothing, and those that never change the numbers.
_FIXED = {"round-to-power-of-two": True, "vtln-warp": 1.0, "subtract-mean": False, "vtln-map": ""}
_HARMLESS = {
    "allow-downsample", "allow-upsample", "vtln-low", "vtln-high", "blackman-coeff", "debug-mel", "channel",
    "max-feature-vectors", "min-duration", "output-format", "verbose", "print-args", "write-utt2dur",
}  # fmt: skip


def read_options(paths: Sequence[PathLike], defaults: dict[str, Any], ignored: Sequence[str] = ()) -> dict[str, Any]:
    """`defaults`, overridden by each file's `--name=value` and typed like them."""
    options = dict(defaults)
    for path in paths:
        for number, line in read_lines(path):
            for word in line.partition("#")[0].split():
                name, _, text = word.removeprefix("--").partition("=")
                name = name.replace("_", "-").lower()
                if not word.startswith("--") or (name not in defaults and name not in ignored):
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
        return type(default)(to_number(text, f"--{name}", path, line))
    return text


def is_kaldi_config(path: PathLike) -> bool:
    """A `.conf` of nothing but comments is Kaldi's too: it asks for the defaults."""
    lines = [line for _, line in read_lines(path)]
    first = next((line for line in lines if not line.startswith("#") or line.startswith("#include")), None)
    return first.startswith("--") if first else Path(path).suffix == ".conf"


def find_mfcc_conf(folder: PathLike) -> Path | None:
    """The folder's own `conf/mfcc.conf`, or that of the recipe which it lies in."""
    path = Path(folder).absolute()
    places = [*(path, *path.parents[:3]), *path.resolve().parents[:3]]
    return next((place / MFCC_CONF for place in places if (place / MFCC_CONF).is_file()), None)


def read_cepstra(paths: Sequence[PathLike], sample_rate: float | None = None) -> Cepstra:
    """The options of compute-mfcc-feats, or of compute-fbank-feats if the file's name says fbank."""
    name = Path(paths[-1]).name.lower()
    if "plp" in name or "pitch" in name:
        raise FormatError(paths[-1], "Kaldi's PLP and pitch features cannot be computed; give them in feats.scp")
    options = read_options(paths, _DEFAULTS | _FIXED | (_FBANK_DEFAULTS if "fbank" in name else {}), [*_HARMLESS])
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
    if not banks and options["num-ceps"] > options["num-mel-bins"]:
        raise XlingualError(f"{options['num-mel-bins']} mel bins cannot give {options['num-ceps']} cepstra")
    if (lifter := options["cepstral-lifter"]) and not 1 <= lifter <= 1000:
        raise XlingualError(f"the lifter must be 0, or from 1 to 1000, not {lifter:g}")
    return Cepstra(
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
    )


def stock_cepstra(sample_rate: float = 16000.0) -> Cepstra:
    """What nearly every recipe's mfcc.conf asks for."""
    return kaldi_cepstra({"use-energy": False, "sample-frequency": sample_rate})


def stored_cepstra(width: int, shift: float = 0.01) -> Cepstra:
    """Features of Kaldi's of which only the size is known."""
    return Cepstra(kind="user", recipe="kaldi", count=width, c0=False, shift=shift)


def alike(first: Cepstra, second: Cepstra) -> bool:
    """Whether a model of one takes the other."""
    return replace(first, dither=second.dither) == second


def with_stock_stages(front_end: FrontEnd) -> FrontEnd:
    """Kaldi's statics with what its scripts add for training. Wide frames of unknown make may have that already."""
    cepstra = front_end.cepstra
    statics = cepstra.recipe == "kaldi" and not front_end.stages and (front_end.stated or cepstra.dimension < 26)
    return replace(front_end, stages=STOCK_STAGES) if statics else front_end


def mfcc_options(cepstra: Cepstra) -> dict[str, Any] | None:
    """The options under which compute-mfcc-feats gives these features, if there are any."""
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
    }
    if cepstra.recipe != "kaldi" or cepstra.kind != "mfcc" or cepstra.count >= cepstra.channels:
        return None
    same = replace(kaldi_cepstra(options), window=cepstra.window, shift=cepstra.shift, low=cepstra.low) == cepstra
    return options if same else None


def mfcc_conf_lines(options: dict[str, Any]) -> list[str]:
    shown = {k: v for k, v in options.items() if v != _DEFAULTS[k] or k in ("use-energy", "sample-frequency")}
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
