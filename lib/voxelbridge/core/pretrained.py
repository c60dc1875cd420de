"""Load a Hugging Face model at a named revision: from the cache, else by downloading it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers
from tqdm import tqdm

from voxelbridge.core.paths import is_enabled

# The commits that the shipped weights and recorded results were made with, or that tests load.
REVISIONS = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
}
# A repository may also hold its weights for other frameworks, which are several times as large.
FILE_PATTERNS = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors"]
LEGACY_WEIGHTS_PATTERN = "pytorch_model*.bin"
MAX_TIMEOUT_SECONDS = 86_400  # the HTTP client overflows on the huge values that proxies are given


class TextProgressBar(tqdm):
    """Replaces Hugging Face's bar, which in a kernel is a widget that `voxelbridge run` hides."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"leave": False, "mininterval": 0.5})


def split_revision(name: str) -> tuple[str, str]:
    """Split "REPOSITORY@REVISION". The default revision is the one in `REVISIONS`, else "main"."""
    repository, _, revision = name.partition("@")
    return repository, revision or REVISIONS.get(repository, "main")


def load_pretrained(name: str, model_class: Any, dtype: torch.dtype, role: str) -> tuple[Any, Any]:
    """Return the tokenizer and the model of `name`, a directory or "REPOSITORY[@REVISION]".

    A cached model is loaded without any request. `role` names the model in messages.
    """
    try:
        if (directory := Path(name).expanduser()).is_dir():
            return _load_directory(directory, model_class, dtype)
        with suppress(OSError, ValueError):  # not cached, or left incomplete by an interruption
            cached = _get_snapshot(name, FILE_PATTERNS, local_files_only=True)
            return _load_directory(cached, model_class, dtype)
        return _load_directory(download_model(name), model_class, dtype)
    except (OSError, huggingface_hub.errors.HFValidationError) as error:
        raise OSError(
            f"Could not load the {role} {name!r}. Check the name and the connection to "
            f"huggingface.co, or give a directory that holds the model.\n{error}"
        ) from error


def download_model(name: str) -> Path:
    """Download the missing files of "REPOSITORY[@REVISION]", and return their directory."""
    repository, revision = split_revision(name)
    if is_enabled("VOXELBRIDGE_OFFLINE"):
        raise OSError(f"Cannot download {repository}@{revision}: VOXELBRIDGE_OFFLINE is set.")
    print(f"Downloading {repository} at revision {revision}.", file=sys.stderr)
    snapshot = _get_snapshot(name, FILE_PATTERNS)
    if not any(snapshot.glob("*.safetensors")):
        _get_snapshot(name, [LEGACY_WEIGHTS_PATTERN])
    return snapshot


def _get_snapshot(name: str, patterns: list[str], **options: Any) -> Path:
    repository, revision = split_revision(name)
    options |= {"allow_patterns": patterns, "ignore_patterns": "*/*", "tqdm_class": TextProgressBar}
    # The environment's timeout overrides any argument, so it is capped for this call.
    timeout = huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT
    huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT = min(timeout, MAX_TIMEOUT_SECONDS)
    try:
        return Path(huggingface_hub.snapshot_download(repository, revision=revision, **options))
    finally:
        huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT = timeout


def _load_directory(directory: Path, model_class: Any, dtype: torch.dtype) -> tuple[Any, Any]:
    with _hide_loading_progress():
        model = model_class.from_pretrained(directory, dtype=dtype)
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(directory)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):  # what transformers builds from no file
        raise OSError(f"{directory} has no tokenizer files.")
    return tokenizer, model


@contextmanager
def _hide_loading_progress() -> Iterator[None]:
    previous_hook = transformers.utils.logging.set_tqdm_hook(
        lambda factory, arguments, options: factory(*arguments, **options | {"disable": True})
    )
    try:
        yield
    finally:
        transformers.utils.logging.set_tqdm_hook(previous_hook)
