"""Reject input that would exhaust memory, before any work on it."""

import psutil


def require_memory(byte_count: float, description: str, advice: str) -> None:
    """Raise ValueError, naming `description`, if `byte_count` exceeds half of the memory."""
    total = psutil.virtual_memory().total
    if byte_count > total / 2:
        raise ValueError(
            f"{description} would take {byte_count / 1e9:.1f} GB, and the limit is half of this "
            f"machine's {total / 1e9:.0f} GB. {advice}"
        )
