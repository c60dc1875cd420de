"""A local or remote language model, whose replies are cached."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from tqdm import tqdm

from voxelbridge.core.cache import KeyValueCache
from voxelbridge.literature.llm.messages import Prompt, Reply
from voxelbridge.literature.llm.toy import WordShuffler

TOY_MODEL = "toy"
CHAT_MODELS = {
    "smoke": TOY_MODEL,
    "quick": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "paper": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
}
MAX_REQUESTS = 500


class Backend(Protocol):
    """What generates replies: a local model, an endpoint or the toy model."""

    def generate_replies(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Reply]]:
        """Yield replies by their prompt's index, as soon as they are ready."""


class ChatModel:
    """A language model, on this machine or at an endpoint. Each parameter is also an attribute.

    Parameters
    ----------
    name : str, optional
        A Hugging Face name or a directory, which runs on this machine, or a model at `endpoint`.
        The default is SmolLM2-360M-Instruct, and "toy" is a simulated model.
    endpoint : str, optional
        An OpenAI-compatible URL, such as "http://localhost:11434/v1". Without one, no text leaves
        this machine.
    max_requests : int, default 500
        The most requests that this object sends to `endpoint` in its lifetime, retries included.
    device : {"auto", "cpu", "cuda", "mps"}, default "auto"
        Where a local model runs.
    precision : {"auto", "float32", "float16", "bfloat16"}, default "auto"
        A local model's floating-point type.
    progress : bool, default True
        Whether to show progress bars, and the size of a local job.

    Attributes
    ----------
    name : str
        The model's name, with the default resolved.
    endpoint : str or None
        The normalised URL.
    """

    def __init__(
        self,
        name: str | None = None,
        endpoint: str | None = None,
        *,
        max_requests: int = MAX_REQUESTS,
        device: str = "auto",
        precision: str = "auto",
        progress: bool = True,
    ) -> None:
        if endpoint and not name:
            raise ValueError("An endpoint needs name, the model to run there, such as 'llama3.2'.")
        self.name = name or CHAT_MODELS["quick"]
        self.endpoint = check_endpoint(endpoint) if endpoint else None
        self.max_requests, self.progress = max_requests, progress
        self.device, self.precision = device, precision

    def __repr__(self) -> str:
        if self.name == TOY_MODEL and not self.endpoint:
            return "the toy word shuffler (a simulated language model)"
        return f"{self.name} {f'at {self.endpoint}' if self.endpoint else 'on this machine'}"

    def reply(self, prompts: Sequence[Prompt]) -> list[Reply]:
        """Reply to each prompt. Each reply is cached as it arrives, so an interrupted job resumes.

        Parameters
        ----------
        prompts : sequence of Prompt

        Returns
        -------
        list of Reply
            Each has a `text`, and an `ending` of "complete", "cut off" or "refused".
        """
        keys, cached, missing = self._read_cache(prompts)
        if missing_keys := list(missing):
            quiet = not self.progress or len(missing) == 1
            with tqdm(desc="Replies", total=len(missing), leave=False, disable=quiet) as bar:
                for batch in self._backend.generate_replies(list(missing.values())):
                    items = {missing_keys[index]: batch[index].to_bytes() for index in batch}
                    KeyValueCache("replies").put(items)
                    cached |= items
                    bar.update(len(batch))
        return [Reply.from_bytes(cached[key]) for key in keys]

    def print_job_size(self, job: str, prompts: Sequence[Prompt], rounds: int) -> None:
        """Print how many prompts a job needs, if `progress` or `endpoint` is set.

        Parameters
        ----------
        job : str
            The job's name.
        prompts : sequence of Prompt
            The prompts of its first round.
        rounds : int
            The maximum number of rounds.
        """
        if self.progress or self.endpoint:
            missing_count = len(self._read_cache(prompts)[2])
            cap = f" The cap is {self.max_requests:,} requests." if self.endpoint else ""
            print(
                f"{job}: {len(prompts):,} prompts for {self}, of which {missing_count:,} are not "
                f"cached, and up to {len(prompts) * (rounds - 1):,} to follow. A reply has at most "
                f"{max(prompt.max_tokens for prompt in prompts)} tokens.{cap}",
                flush=True,
            )

    def _read_cache(self, prompts: Sequence[Prompt]) -> tuple[list[bytes], dict, dict]:
        """Return each prompt's key, the cached values by key, and the uncached prompts by key."""
        # A directory's name stays the same when the model in it is replaced.
        files = sorted(Path(self.name).glob("*.safetensors"))
        timestamps = [(str(file.resolve()), file.stat().st_mtime_ns) for file in files]
        # Any change to this list discards users' cached replies, which they may have paid for.
        identity = json.dumps([self.name, self.endpoint, self.precision, timestamps])
        keys = [prompt.digest(identity) for prompt in prompts]
        cached, pairs = KeyValueCache("replies").get(keys), zip(keys, prompts, strict=True)
        return keys, cached, {key: prompt for key, prompt in pairs if key not in cached}

    @cached_property
    def _backend(self) -> Backend:
        if self.endpoint:
            from voxelbridge.literature.llm.endpoint import Endpoint

            return Endpoint(self.name, self.endpoint, self.max_requests)
        if self.name == TOY_MODEL:
            return WordShuffler()
        from voxelbridge.literature.llm.local import LocalModel

        return LocalModel(self.name, self.device, self.precision)


def check_endpoint(address: str) -> str:
    """Return the normalised URL. It is shown and recorded, so it may not contain a secret."""
    parts = urlsplit(address.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("An endpoint is an HTTP or HTTPS URL, such as http://localhost:11434/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("An endpoint may hold no password or query. Use VOXELBRIDGE_API_KEY.")
    return parts.geturl().rstrip("/")
