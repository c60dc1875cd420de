"""The paths of the course's own files and of the user's cache."""

import os
from pathlib import Path

import pooch

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries data/, docs/ and notebooks/ inside the package; a checkout has them beside lib/.
IS_INSTALLED = (_PACKAGE / "data").is_dir()
ROOT = _PACKAGE if IS_INSTALLED else _PACKAGE.parents[1]
DATA_DIRECTORY = ROOT / "data"
NOTEBOOK_DIRECTORY = ROOT / "notebooks"
DOCS_DIRECTORY = ROOT / "docs"


def get_cache_directory() -> Path:
    """Return VOXELBRIDGE_CACHE, or else the platform's cache directory for voxelbridge."""
    return Path(os.environ.get("VOXELBRIDGE_CACHE") or pooch.os_cache("voxelbridge")).expanduser()


def is_enabled(variable: str) -> bool:
    """Return whether the environment `variable` is set to a true value."""
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no")
