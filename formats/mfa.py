"""Acoustic models of the Montreal Forced Aligner: a Kaldi system and `meta.json`, in a zip."""

import json
import lzma
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files.reading import PathLike, decode, note_input, read_bytes
from xlingual.formats.files.writing import new_file
from xlingual.formats.kaldi.config import Pipeline, kaldi_cepstra, mfcc_options, pipeline_of
from xlingual.formats.kaldi.experiment import read_adapted, stored_width
from xlingual.formats.kaldi.fitting import to_system
from xlingual.formats.kaldi.lang import parse_symbols, symbol_lines
from xlingual.formats.kaldi.mdl import read_gmms, read_transitions
from xlingual.formats.kaldi.objects import encode, read_matrix
from xlingual.formats.kaldi.stream import Reader
from xlingual.formats.kaldi.system import System, model_files, to_model, without_positions
from xlingual.formats.kaldi.tree import encode_tree, read_tree
from xlingual.frontend import Deltas, FrontEnd, Normalise, Splice
from xlingual.lang.phones import SPOKEN_NOISE
from xlingual.model import AcousticModel

ZIP_NAME = "model.zip"  # in an output that is a folder
MAX_UNPACKED = 1 << 30
_VERSION = "3.0.0"  # of MFA, whose readers go by it
_MEMBERS = ("meta.json", "meta.yaml", "final.mdl", "final.alimdl", "tree", "lda.mat", "phones.txt")
_SUBFOLDER = "acoustic"  # since MFA 3.4, beside dictionaries and G2P models
_SPLICE = Splice(3, 3)  # whatever meta.json says
# Each feature option with its name in Kaldi, and what MFA assumes where it is absent.
_OPTIONS: dict[str, tuple[str, Any]] = {
    "use_energy": ("use-energy", False),
    "raw_energy": ("raw-energy", True),
    "energy_floor": ("energy-floor", 0.0),
    "sample_frequency": ("sample-frequency", 16000),
    "frame_shift": ("frame-shift", 10),
    "frame_length": ("frame-length", 25),
    "snip_edges": ("snip-edges", True),
    "dither": ("dither", 0.0),
    "preemphasis_coefficient": ("preemphasis-coefficient", 0.97),
    "num_mel_bins": ("num-mel-bins", 23),
    "low_frequency": ("low-freq", 20),
    "high_frequency": ("high-freq", 7800),
    "num_coefficients": ("num-ceps", 13),
    "cepstral_lifter": ("cepstral-lifter", 22),
}
# Accelerations over one frame keep within MFA's splicing, so that a transform can still follow them.
FRONT_END = FrontEnd(
    kaldi_cepstra(dict(_OPTIONS.values()) | {"snip-edges": False}),
    (Normalise("speaker"), Deltas((2, 1), pad_once=True)),
)


def is_mfa(path: Path) -> bool:
    """A zip, the folder from inside one, or a folder of ours around one."""
    unpacked = any((home / "meta.json").is_file() and (home / "tree").is_file() for home in (path, path / _SUBFOLDER))
    return unpacked or (path / ZIP_NAME).is_file() or (path.is_file() and path.suffix.lower() in (".zip", ".am"))


def read_mfa(path: PathLike) -> AcousticModel:
    if Path(path, ZIP_NAME).is_file():
        path = Path(path, ZIP_NAME)
    elif Path(path).is_dir():
        if Path(path, _SUBFOLDER, "tree").is_file():
            path = Path(path, _SUBFOLDER)
        return parse_mfa({name: read_bytes(Path(path, name)) for name in _MEMBERS if Path(path, name).is_file()}, path)
    try:
        with zipfile.ZipFile(note_input(path)) as archive:
            entries = _model_entries(archive, path)
            if sum(entry.file_size for entry in entries.values()) > MAX_UNPACKED:
                raise FormatError(path, f"unpacks to more than the limit of {MAX_UNPACKED >> 30} GiB")
            files = {}
            for name, entry in entries.items():
                with archive.open(entry) as file:
                    files[name] = file.read(entry.file_size)
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise FormatError(path, f"not a zip that can be read ({getattr(error, 'strerror', None) or error})") from None
    return parse_mfa(files, path)


def _model_entries(archive: zipfile.ZipFile, path: PathLike) -> dict[str, zipfile.ZipInfo]:
    """The files beside the acoustic model. A G2P model in the same zip has a `meta.json` of its own."""
    members = {PurePosixPath(entry.filename): entry for entry in archive.infolist()}
    homes = {name.parent for name in members if name.name == "final.mdl"}
    if len(homes) > 1:
        raise FormatError(path, "holds several acoustic models; unpack it, and give the folder of one")
    homes = homes or {name.parent for name in members}
    return {name.name: entry for name, entry in members.items() if name.parent in homes and name.name in _MEMBERS}


def parse_mfa(files: Mapping[str, bytes], path: PathLike) -> AcousticModel:
    if "meta.json" not in files and "meta.yaml" in files:
        raise FormatError(path, "MFA's early models, with meta.yaml, are not supported")
    if missing := [name for name in ("meta.json", "final.mdl", "tree") if name not in files]:
        raise FormatError(path, f"not an acoustic model of MFA: it has no {missing[0]}")

    def reader(name: str) -> Reader:
        return Reader.of_bytes(files[name], f"{path}/{name}")

    model = reader("final.alimdl" if "final.alimdl" in files else "final.mdl")
    transitions, mixtures, tree = read_transitions(model), read_gmms(model), read_tree(reader("tree"))
    matrix = read_matrix(reader("lda.mat")) if "lda.mat" in files else None
    try:
        meta = json.loads(decode(files["meta.json"], f"{path}/meta.json"))
        front_end = _front_end(meta["features"], matrix, mixtures.gaussians.dimension)
        lines = [f"{name} {id_}" for name, id_ in meta.get("phone_mapping", {}).items()]
    except FormatError:
        raise
    except XlingualError as error:
        raise FormatError(path, str(error)) from None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise FormatError(f"{path}/meta.json", f"not a description of a model ({error})") from None
    if not lines and "phones.txt" not in files:
        raise FormatError(path, "does not say which phone has which id: it has no phones.txt")
    lines = lines or decode(files["phones.txt"], path).strip().splitlines()
    symbols = parse_symbols(enumerate(lines, 1), f"{path}/phones.txt")
    pause = next((name for name in symbols.values() if name == meta.get("optional_silence_phone")), None)
    adapted = read_adapted(reader("final.mdl")) if "final.alimdl" in files else None
    return to_model(System(symbols, transitions, tree, mixtures, pause, adapted), front_end, path)


def _front_end(features: dict[str, Any], matrix: Any, dimension: int) -> FrontEnd:
    if features.get("use_pitch"):
        raise XlingualError("models with pitch features are not supported")
    options = {name: type(default)(features.get(key, default)) for key, (name, default) in _OPTIONS.items()}
    options |= {name: float(features.get(key, options[name])) for key, (name, _) in _OPTIONS.items() if "frame" in key}
    normalise = Normalise("speaker") if features.get("uses_cmvn", True) else None
    pipeline = Pipeline(normalise, (2, 2)) if matrix is None else Pipeline(normalise, (), _SPLICE, matrix)
    if (cepstra := kaldi_cepstra(options)).dimension != (width := stored_width(pipeline, dimension)):
        raise XlingualError(f"meta.json describes {cepstra.dimension} MFCCs; the model takes {width}")
    return FrontEnd(cepstra, pipeline.stages())


def _features(front_end: FrontEnd) -> tuple[dict[str, Any], Pipeline]:
    """What `meta.json` must say for MFA to compute this front end."""
    options, pipeline = mfcc_options(front_end.cepstra), pipeline_of(front_end, _SPLICE)
    is_mfcc = front_end.cepstra.kind == "mfcc"
    if options and pipeline and is_mfcc and front_end.known and options["sample-frequency"] == 16000:
        features = {key: options[name] for key, (name, _) in _OPTIONS.items()}
        features = {key: int(v) if isinstance(v, float) and v.is_integer() else v for key, v in features.items()}
        features |= {"type": "mfcc", "feature_type": "mfcc", "uses_cmvn": pipeline.normalise is not None}
        computed = _front_end(features, pipeline.matrix, front_end.dimension)
        if mfcc_options(computed.cepstra) == options and pipeline.normalise in (None, Normalise("speaker")):
            spliced = pipeline.matrix is not None
            return features | {"uses_deltas": not spliced, "uses_splices": spliced}, pipeline
    raise XlingualError(
        f"MFA cannot compute this model's features ({front_end}). It takes Kaldi's MFCCs at 16 kHz, less each "
        "speaker's mean, with deltas or a matrix over seven frames; train or transfer with --format mfa"
    )


def _files(model: AcousticModel) -> dict[str, bytes]:
    features, pipeline = _features(model.front_end)
    if model.silence is None:
        raise XlingualError("MFA needs a model of silence")
    system = to_system(without_positions(model))
    meta = {
        "version": _VERSION,
        "architecture": "gmm-hmm",
        "phone_type": "triphone" if model.has_context else "monophone",
        "phones": [name for id_, name in system.symbols.items() if id_ and name not in (model.silence, SPOKEN_NOISE)],
        "phone_mapping": {name: id_ for id_, name in system.symbols.items()},
        "position_dependent_phones": False,
        "optional_silence_phone": model.silence,
        "oov_phone": SPOKEN_NOISE,
        "features": features | {"uses_speaker_adaptation": system.adapted is not None},
    }
    return {
        "meta.json": json.dumps(meta, ensure_ascii=False, indent=1).encode(),
        **model_files(system),
        "tree": encode_tree(system.tree),
        "phones.txt": "".join(f"{line}\n" for line in symbol_lines(system.symbols)).encode(),
    } | ({} if pipeline.matrix is None else {"lda.mat": encode(pipeline.matrix.astype(np.float32))})


def write_mfa(path: PathLike, model: AcousticModel) -> None:
    with new_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in _files(model).items():
            # An entry without a date, so that equal models give equal files.
            archive.writestr(zipfile.ZipInfo(f"model/{name}"), data, zipfile.ZIP_DEFLATED)
