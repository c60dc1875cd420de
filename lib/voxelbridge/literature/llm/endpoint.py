"""Any server that implements OpenAI's chat protocol: OpenAI, Ollama, vLLM, llama.cpp and others."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import openai

from voxelbridge.literature.llm.messages import Prompt, Reply

MAX_PARALLEL_REQUESTS = 4
MAX_RETRIES = 4  # after a rate limit, a timeout or a server error, with exponential backoff
TIMEOUT_SECONDS = 120.0
RESUME_ADVICE = "Replies so far are cached, so running again resumes."


class RequestLimitError(ValueError):
    """A job needs more requests than `max_requests`."""


class Endpoint:
    """A backend that sends at most `max_requests` requests, retries included."""

    def __init__(self, name: str, address: str, max_requests: int) -> None:
        self.name, self.address, self.max_requests = name, address, max_requests
        self.request_count, self._lock = 0, threading.Lock()
        self._is_openai = urlsplit(address)[:2] == ("https", "api.openai.com")
        # OpenAI's key is for OpenAI alone: it must not reach whichever server a notebook names.
        self._key_variable = "OPENAI_API_KEY" if self._is_openai else "VOXELBRIDGE_API_KEY"
        hooks: dict[str, Any] = {"request": [self._count_request]}
        self._client = openai.OpenAI(
            base_url=address,
            api_key=_read_secret(self._key_variable) or "no-key",
            max_retries=MAX_RETRIES,
            timeout=TIMEOUT_SECONDS,
            http_client=openai.DefaultHttpxClient(event_hooks=hooks, follow_redirects=False),
        )

    def generate_replies(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Reply]]:
        """Yield each reply by its prompt's index as it arrives, and then raise the first error."""
        if self.request_count + len(prompts) > self.max_requests:
            raise self._build_limit_error(len(prompts))
        failures: list[Exception] = []

        def try_request(index: int) -> dict[int, Reply]:
            try:
                return {} if failures else {index: self._request_reply(prompts[index])}
            except (OSError, RequestLimitError) as error:
                failures.append(error)  # requests in flight are paid for, so they are kept
                return {}

        pool = ThreadPoolExecutor(MAX_PARALLEL_REQUESTS)
        try:
            futures = [pool.submit(try_request, index) for index in range(len(prompts))]
            yield from filter(None, (future.result() for future in as_completed(futures)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if failures:
            raise failures[0]

    def _request_reply(self, prompt: Prompt) -> Reply:
        request: dict[str, Any] = prompt.to_dict() | {"model": self.name}
        if self._is_openai:  # it has replaced max_tokens, which every other server expects
            request["max_completion_tokens"] = request.pop("max_tokens")
        try:
            response = self._client.chat.completions.create(**request)
        except openai.OpenAIError as error:
            if isinstance(error.__cause__, RequestLimitError):
                raise error.__cause__ from None
            if getattr(error, "code", None) == "content_filter":
                return Reply("", "refused")
            failure = self._translate_error(error)
        else:
            return self._parse_response(response)
        raise failure  # outside the handler, so that no traceback holds the server's message

    def _parse_response(self, response: Any) -> Reply:
        if not getattr(response, "choices", None):
            raise OSError(f"{self.address} gave no chat reply. Does the address end in /v1?")
        choice = response.choices[0]
        if choice.message.refusal or choice.finish_reason == "content_filter":
            return Reply("", "refused")
        text = self._redact_key(choice.message.content or "").strip()
        return Reply(text, "cut off" if choice.finish_reason == "length" else "complete")

    def _translate_error(self, error: openai.OpenAIError) -> OSError:
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            advice = f"Set {self._key_variable} in the environment, or among Colab's secrets."
            return OSError(f"{self.address} did not accept the key. {advice}")
        causes = {
            openai.APITimeoutError: "timed out",
            openai.APIConnectionError: "could not be reached",
            openai.RateLimitError: "is still rate-limiting, or the quota is spent",
            openai.NotFoundError: f"has no model {self.name!r}, or the address lacks its /v1",
        }
        cause = causes.get(type(error)) or f"answered: {self._redact_key(str(error))[:300]}"
        return OSError(f"{self.address} {cause}. {RESUME_ADVICE}")

    def _redact_key(self, text: str) -> str:
        key = self._client.api_key
        return (
            text.replace(key, "[key]") if len(key) >= 8 else text
        )  # shorter ones are placeholders

    def _count_request(self, _request: object) -> None:
        with self._lock:
            if self.request_count >= self.max_requests:
                raise self._build_limit_error(1)
            self.request_count += 1

    def _build_limit_error(self, count: int) -> RequestLimitError:
        return RequestLimitError(
            f"This needs {count:,} more requests to {self.address}, after {self.request_count:,} "
            f"sent, and the cap is {self.max_requests:,}. Raise max_requests. {RESUME_ADVICE}"
        )


def _read_secret(name: str) -> str:
    if name not in os.environ and "google.colab" in sys.modules:
        from google.colab import userdata

        with suppress(userdata.SecretNotFoundError):
            return str(userdata.get(name)).strip()
    return os.environ.get(name, "").strip()
