"""Publishing a model folder."""

import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo, get_token
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from ..errors import InputError
from ..runs.layout import ADAPTER_CONFIG, README, is_model_file
from ..support.files import json_document
from ..support.hub_errors import hub_answer, is_permanent
from .card import ADAPTER_BASE_TAG, card_to_publish, render
from .checkpoint import Checkpoint
from .lineage import Base

logger = logging.getLogger(__name__)


def push(
    folder: str | Path,
    repo_id: str,
    *,
    private: bool | None = True,
    token: str | None = None,
    commit_message: str | None = None,
    revision: str | None = None,
) -> str:
    """Upload a model's weights, configuration, code, tokenizer and card in one commit, and return its URL.

    Nothing else in the folder is uploaded, and nothing in it changes. An adapter needs the converted model that it was
    trained on, so if that is a local folder it is uploaded too, as `REPO_ID-base`.

    Args:
        private: Only False makes a new repository public, or allows an upload to one that already is.
        token: By default, the one from `hf auth login` or HF_TOKEN.
        revision: The branch to commit to, which is made if need be.

    Raises:
        InputError: The folder, the name or the token cannot be used.
        OSError: The upload failed.
    """
    private = private is not False
    checkpoint = Checkpoint.open(folder)
    local_base = _local_base(checkpoint)
    files, base = checkpoint.files(), Base.of(checkpoint)
    base_files = local_base.files() if local_base else {}
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise InputError(f"{repo_id!r} is not a repository name, such as you/sea-chat: {error}") from error
    if not (token := token or get_token()):
        raise InputError(
            "Uploading needs a Hugging Face token with write access. Run `hf auth login`, or set HF_TOKEN."
        )

    api = HfApi(token=token, library_name="plato-fiction")
    message = commit_message or "Upload with plato-fiction"
    with _explained(repo_id):
        if isinstance(checkpoint.base, str) and not api.repo_exists(checkpoint.base):
            raise InputError(f"The adapter's base, {checkpoint.base}, is neither a folder here nor a model on the Hub.")
        base = base.looked_up(api)
        repo = _open_repo(api, repo_id, private, revision)
        adapter_base = f"{repo.id}-base" if local_base else str(checkpoint.base or "")
        files[README] = card_to_publish(checkpoint, base, repo.id, adapter_base).encode()
        pointer = {"base_model_name_or_path": adapter_base}
        if local_base:
            base_repo = _open_repo(api, adapter_base, private)
            if _names(base_repo) - {".gitattributes"} and ADAPTER_BASE_TAG not in (base_repo.tags or []):
                raise InputError(
                    f"The adapter's base would go to {base_repo.id}, which is in use. Choose another name."
                )
            base_files[README] = render(local_base, base, base_repo.id, is_adapter_base=True).encode()
            pointer["revision"] = _commit(api, base_repo, base_files, message)
        if isinstance(settings := files.get(ADAPTER_CONFIG), bytes):
            files[ADAPTER_CONFIG] = json_document(json.loads(settings) | pointer)
        _commit(api, repo, files, message, revision)
    return f"{api.endpoint}/{repo.id}" + (f"/tree/{quote(revision, safe='')}" if revision else "")


def push_model(model: Any, repo_id: str, *, tokenizer: Any, **options: Any) -> str:
    """`push` for a model or a peft adapter that is in memory."""
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return push(folder, repo_id, **options)


def _local_base(checkpoint: Checkpoint) -> Checkpoint | None:
    if not isinstance(checkpoint.base, Path):
        return None
    if not checkpoint.base.is_dir():
        raise InputError(f"The adapter cannot load without its base, and there is no folder at {checkpoint.base}.")
    if (base := Checkpoint.open(checkpoint.base)).base:
        raise InputError(f"The adapter's base, {base.folder}, is itself an adapter. Push the merged model instead.")
    return base


def _open_repo(api: HfApi, repo_id: str, private: bool, branch: str | None = None) -> ModelInfo:
    repo = api.model_info(api.create_repo(repo_id, private=private, exist_ok=True).repo_id)
    if private and not repo.private:
        raise InputError(f"{repo.id} exists and is public. Choose another name, or pass --public (private=False).")
    if repo.private and not private:  # Its history may hold what was never meant to be seen.
        logger.warning(f"{repo.id} exists and stays private. Its settings page on the Hub can make it public.")
    if branch is None:
        return repo
    if not branch.startswith("refs/pr/"):
        api.create_branch(repo.id, branch=branch, exist_ok=True)
    return api.model_info(repo.id, revision=branch)


def _names(repo: ModelInfo) -> set[str]:
    return {file.rfilename for file in repo.siblings or []}


def _commit(
    api: HfApi, repo: ModelInfo, files: dict[str, Path | bytes], message: str, branch: str | None = None
) -> str:
    # An earlier model's weights or adapter would be loaded in place of, or on top of, the new one.
    stale = [CommitOperationDelete(name) for name in sorted(_names(repo) - files.keys()) if is_model_file(name)]
    added = [CommitOperationAdd(name, content) for name, content in sorted(files.items())]
    return api.create_commit(repo.id, [*stale, *added], commit_message=message, revision=branch).oid


@contextmanager
def _explained(repo_id: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The client, its HTTP library and its storage back end share no base class.
        if (answer := hub_answer(error)) is not None and answer.response.status_code in (401, 403):
            advice = "Check the owner's name, and that the token has write access."
            said = answer.server_message or answer.response.reason_phrase
            raise InputError(f"The Hub refused the upload to {repo_id}: {said}. {advice}") from error
        cause = " ".join(str(answer or error).split()) or type(error).__name__
        advice = "" if is_permanent(error) else " Try again."
        raise OSError(
            f"The upload to {repo_id} failed, and the local model is unchanged.{advice} Cause: {cause}"
        ) from error
