"""Copy one file from a path or URL, retrying rate limits and transient server errors."""

import logging
import random
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pooch
import requests
import urllib3

logger = logging.getLogger(__name__)
TIMEOUT_SECONDS = 20
MAX_ATTEMPTS = 5
BACKOFF_SECONDS = 1.0  # before the second attempt; it doubles for each later one
MAX_RETRY_AFTER_SECONDS = 300


class DownloadError(OSError):
    """A data file could not be downloaded."""


class DataUnavailableError(DownloadError):
    """No source has the file, as opposed to having a damaged copy or a transient failure."""


def copy_file(location: str, destination: Path) -> None:
    """Copy the file at `location`, a path or an HTTP URL, to `destination`."""
    if location.startswith(("http://", "https://")):
        download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS)
        call_with_retries(lambda: download(location, str(destination), None))
    elif (file := Path(location).expanduser()).is_file():
        shutil.copyfile(file, destination)
    else:
        raise DataUnavailableError("no such file")


def call_with_retries(download: Callable[[], object]) -> None:
    """Call `download`, which uses `requests`, until it succeeds or `MAX_ATTEMPTS` have failed.

    Raises `DataUnavailableError` if no connection opens or the server refuses for good, and
    `DownloadError` if a transient failure persists.
    """
    for attempt in range(1, MAX_ATTEMPTS + 1):
        try:
            download()
            return
        except requests.RequestException as error:
            reason, retry_after = _describe_transient_failure(error)
        if retry_after > MAX_RETRY_AFTER_SECONDS:
            raise DownloadError(f"{reason}; try again in {retry_after / 60:.0f} minutes")
        if attempt < MAX_ATTEMPTS:
            # Jitter keeps a class behind one address from retrying in step.
            backoff = BACKOFF_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.5)
            logger.warning("Download: %s. Retrying in %.0f s.", reason, retry_after + backoff)
            time.sleep(retry_after + backoff)
    raise DownloadError(f"{reason} in each of {MAX_ATTEMPTS} attempts; try again later")


def _describe_transient_failure(error: requests.RequestException) -> tuple[str, float]:
    """Return the cause and the seconds in Retry-After. A permanent failure is raised."""
    if not isinstance(error, requests.HTTPError) or error.response is None:
        # requests wraps a failure to connect in MaxRetryError, and a later failure in other types.
        if any(isinstance(cause, urllib3.exceptions.MaxRetryError) for cause in error.args):
            raise DataUnavailableError("no connection") from error
        return "the transfer broke off", 0
    status, headers = error.response.status_code, error.response.headers
    reason = f"HTTP {status} {error.response.reason}"
    # GitHub reports some rate limits as 403.
    is_limited = "Retry-After" in headers or headers.get("X-RateLimit-Remaining") == "0"
    if not (status in (408, 429) or status >= 500 or is_limited):
        raise DataUnavailableError(reason) from error
    with suppress(urllib3.exceptions.InvalidHeader):
        return reason, urllib3.Retry().parse_retry_after(headers.get("Retry-After", "0"))
    return reason, 0
