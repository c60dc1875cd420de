"""Prompts for a language model, its replies, and the stored form of each."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

Messages = list[dict[str, str]]


class Prompt(NamedTuple):
    """A conversation for a language model to continue.

    Attributes
    ----------
    messages : list of dict
        Each has a "role" and a "content", as from `conversation`.
    max_tokens : int, default 64
        The maximum length of the reply.
    temperature : float, default 0
        0 always takes the most probable token.
    seed : int, default 0
    """

    messages: Messages
    max_tokens: int = 64
    temperature: float = 0.0
    seed: int = 0

    def to_dict(self) -> dict[str, Any]:
        """Return the prompt under the keys of OpenAI's protocol and of ChatAUG's stored recipe.

        Returns
        -------
        dict
            "messages", "max_tokens", "temperature" and "seed".
        """
        values = self.messages, self.max_tokens, self.temperature, self.seed
        return dict(zip(("messages", "max_tokens", "temperature", "seed"), values, strict=True))

    def digest(self, salt: str = "") -> bytes:
        """Hash the prompt's values. The hash keys the replies cache and seeds local sampling.

        Parameters
        ----------
        salt : str, default ""
            Hashed with the values, such as the identity of a model.

        Returns
        -------
        bytes
            The SHA-256 of the JSON list [salt, messages, max_tokens, temperature, seed].
        """
        values = [salt, self.messages, self.max_tokens, float(self.temperature), self.seed]
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).digest()


class Reply(NamedTuple):
    """A language model's reply.

    Attributes
    ----------
    text : str
    ending : {"complete", "cut off", "refused"}
        Whether the model finished, reached `max_tokens`, or declined.
    """

    text: str
    ending: Literal["complete", "cut off", "refused"] = "complete"

    def to_bytes(self) -> bytes:
        """Return the value that the replies cache stores: the JSON list [text, ending]."""
        return json.dumps([self.text, self.ending]).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        """Parse a value of the replies cache."""
        text, ending = json.loads(stored)
        return cls(text=text, ending=ending)


def conversation(instruction: str, examples: Iterable[tuple[str, str]], request: str) -> Messages:
    """Build the messages of a few-shot prompt.

    Parameters
    ----------
    instruction : str
        The system message.
    examples : iterable of (str, str)
        Requests and their replies, which become earlier turns of the chat.
    request : str
        The last user message.

    Returns
    -------
    list of dict
        Each has a "role" and a "content".
    """
    turns = [("system", instruction)]
    for example_request, example_reply in examples:
        turns += [("user", example_request), ("assistant", example_reply)]
    return [{"role": role, "content": text} for role, text in [*turns, ("user", request)]]
