"""A simulated language model for offline runs, which only shuffles words."""

from collections.abc import Iterator, Sequence

import numpy as np

from voxelbridge.literature.llm.messages import Prompt, Reply


class WordShuffler:
    """A backend that replies with most of the words of the request's last line, in random order."""

    def generate_replies(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Reply]]:
        """Yield all replies at once, by their prompt's index."""
        yield dict(enumerate(map(_shuffle_words, prompts)))


def _shuffle_words(prompt: Prompt) -> Reply:
    words = prompt.messages[-1]["content"].rpartition("\n")[2].split()
    shuffled = np.random.default_rng(list(prompt.digest())).permutation(words)
    return Reply(" ".join(shuffled[: min(prompt.max_tokens, max(1, len(words) - 1))]))
