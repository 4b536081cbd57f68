"""Encoders' files from the Hugging Face hub. What is in its cache is used with no network call."""

import os
from contextlib import suppress
from pathlib import Path

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.encoders.weights import CONFIG, INDEX, NO_SAFETENSORS, WEIGHTS, shard_names, weight_files

_LONGEST_WAIT = 86_400  # seconds. Settings for mirrors give years, and the hub's client fails on more than 24 days


def fetch_config(name: str, revision: str | None) -> Path:
    """The cache's folder for this revision, which is named after the commit and holds at least config.json."""
    config = _fetch(name, revision, CONFIG)
    if config is None:
        raise XlingualError(f"{name} has no {CONFIG}, so it is not a model that can be used as an encoder")
    return config.parent


def fetch_weights(name: str, folder: Path) -> None:
    """Complete the folder that `fetch_config` gave."""
    with suppress(FormatError):
        weight_files(folder)
        return
    commit = folder.name
    if _fetch(name, commit, WEIGHTS):
        return
    index = _fetch(name, commit, INDEX)
    if index is None:
        raise XlingualError(f"{name} {NO_SAFETENSORS}")
    for shard in shard_names(index):
        _fetch(name, commit, shard)


def _fetch(name: str, revision: str | None, file: str) -> Path | None:
    """The file in the cache, or None if the model has none of that name."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache

    constants.HF_HUB_DISABLE_TELEMETRY = True  # the caller may have imported the library before us
    for timeout in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        setattr(constants, timeout, min(getattr(constants, timeout), _LONGEST_WAIT))
    try:
        cached = try_to_load_from_cache(name, file, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(name, file, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.GatedRepoError:
        raise XlingualError(f"{name} is gated: accept its terms on the hub, then run `hf auth login`") from None
    except errors.HFValidationError, errors.RepositoryNotFoundError:
        raise XlingualError(f"the encoder {name} is neither a folder nor a model on the Hugging Face hub") from None
    except errors.RevisionNotFoundError:
        raise XlingualError(f"the hub has no revision {revision} of the encoder {name}") from None
    except Exception as error:  # a broken transfer raises the errors of whichever client the library is using
        raise XlingualError(
            f"the encoder {name} is not on this machine, and could not be fetched ({_cause(error)}); "
            f"run this once with a connection, or copy models--{name.replace('/', '--')} "
            f"into {constants.HF_HUB_CACHE} from a machine that has it"
        ) from None


def _cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
