"""The version check that every stored file format shares."""

from pathlib import Path


class NewerFormatError(ValueError):
    """A file was written by a later release."""


def check_format_version(version: int, supported_version: int, path: str | Path) -> None:
    """Raise `NewerFormatError` if the `version` stored in `path` exceeds `supported_version`."""
    if version > supported_version:
        raise NewerFormatError(
            f"{path} was written by a newer voxelbridge (format {version}, where this release "
            f"reads up to {supported_version}). Upgrade to open it."
        )
