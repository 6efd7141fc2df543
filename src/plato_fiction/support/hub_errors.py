"""What the Hub answered, in one line. The libraries bury it under their own errors, or blame the connection."""

from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RemoteEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils import httpx

_LOG_IN = "run `hf auth login` or set HF_TOKEN"


def hub_answer(error: BaseException | None) -> HfHubHTTPError | None:
    """The Hub's own error behind `error`, if there is one."""
    while error is not None and not isinstance(error, HfHubHTTPError):
        error = error.__cause__
    return error


def refusal(name: str, file: str, revision: str | None) -> HfHubHTTPError | None:
    """What the Hub says against fetching a model's file, other than that there is none."""
    try:
        if not Path(name).exists():
            get_hf_file_metadata(hf_hub_url(name, file, revision=revision))
    except (OSError, httpx.TransportError) as error:
        return None if isinstance(error, RemoteEntryNotFoundError) else hub_answer(error)
    return None


def is_permanent(error: BaseException) -> bool:
    """Whether the Hub refused, so that the same request would only be refused again."""
    answer = hub_answer(error)
    return answer is not None and answer.response.status_code < 500 and answer.response.status_code not in (408, 429)


def cause_of(error: BaseException, name: str) -> str:
    """Why the model `name` could not be loaded, and what to do about it."""
    answer = hub_answer(error)
    if answer is None or isinstance(answer, RemoteEntryNotFoundError):  # The library knows what the file was for.
        return str(error).strip().partition("\n")[0]
    said = f"The Hub answered {answer.response.status_code}: {answer.server_message or answer.response.reason_phrase}"
    said = " ".join(said.split()).rstrip(".")
    if isinstance(answer, GatedRepoError):
        return f"It is gated. Ask for access at {constants.ENDPOINT}/{name} and then {_LOG_IN}. {said}."
    if isinstance(answer, RepositoryNotFoundError):
        return f"There is no such folder, and no such model on the Hub. If it is private, {_LOG_IN}. {said}."
    return f"{said}." if is_permanent(answer) else f"{said}. Try again later."
