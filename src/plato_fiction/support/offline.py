"""Loading models when the Hub cannot be reached. Left alone, the libraries retry every file for minutes."""

import time
from functools import lru_cache
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, is_offline_mode, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx

from ..errors import InputError
from .hub_errors import cause_of, is_permanent


def cached_if_offline(name: str, revision: str | None = None) -> str:
    """A folder or Hub name as it is or, if the Hub does not answer, the model's folder in the cache."""
    try:
        if (
            Path(name).exists()
            or is_offline_mode()
            or not (cause := _outage(hf_hub_url(name, constants.CONFIG_NAME), int(time.monotonic() / 60)))
        ):
            return name
    except HFValidationError:  # Whoever loads it names the cause.
        return name
    for file in ("adapter_config.json", constants.CONFIG_NAME):
        if isinstance(cached := try_to_load_from_cache(name, file, revision=revision), str):
            return str(Path(cached).parent)
    raise InputError(f"{name} is not a folder or in the cache, and the Hub cannot be reached. {cause}")


@lru_cache(maxsize=16)
def _outage(url: str, minute: int) -> str:
    """Why the Hub does not serve now, or "". It is asked once, and the answer is kept until `minute` changes."""
    try:
        get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except httpx.TransportError as error:
        return f"Cause: {str(error) or type(error).__name__}"
    except HfHubHTTPError as error:
        return "" if is_permanent(error) else cause_of(error, url)
    return ""
