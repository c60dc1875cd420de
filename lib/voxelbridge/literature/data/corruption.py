"""Corruptions of titles, for measuring how much of the lost accuracy a method recovers."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from voxelbridge.core.settings import get_option

# Model-written. Text2Semantics' settings were chosen with other sentences, never with these.
DISTRACTOR_SENTENCES = (
    "Sorry to bother you again so late in the evening",
    "My train was cancelled, so I am typing this on the platform",
    "We finally repainted the kitchen and it took the whole weekend",
    "I hope the conference dinner was better than last year",
    "The printer on our floor has been broken since Tuesday",
    "My flatmate thinks I should have picked a different course",
    "There is no rush, because the library is shut until Monday anyway",
    "Someone left a box of doughnuts in the common room",
    "I lost my notes when the laptop ran out of battery",
    "The parcel that I ordered in March has still not turned up",
    "Our neighbour is building a shed, and the drive is full of timber",
    "Thanks a lot, and say hello to everybody at the office",
    "It has been raining here for nine days in a row",
    "I still have to book the tickets for my cousin's wedding",
    "The football match went to extra time and we missed the bus",
    "Please ignore my earlier message about the parking permit",
)


def mask_words(title: str, rng: np.random.Generator, fraction: float = 0.4) -> str:
    """Remove a random `fraction` of the title's words, leaving at least one."""
    words = title.split()
    keep = rng.permutation(len(words)) >= min(round(fraction * len(words)), len(words) - 1)
    return " ".join(compress(words, keep))


def add_distractors(title: str, rng: np.random.Generator) -> str:
    """Insert the title among three irrelevant sentences, half the time with no boundary marks."""
    sentences = rng.choice(DISTRACTOR_SENTENCES, 3, replace=False).tolist()
    sentences.insert(rng.integers(4), title)
    return ". ".join(sentences) + "." if rng.random() < 0.5 else " ".join(sentences).lower()


def misspell_words(title: str, rng: np.random.Generator, fraction: float = 0.4) -> str:
    """Drop, double or transpose a letter in about `fraction` of the title's long words."""

    def misspell_word(word: str) -> str:
        if len(word) <= 4 or rng.random() >= fraction:
            return word
        index = rng.integers(1, len(word) - 1)
        start, letter, rest = word[:index], word[index], word[index + 1 :]
        return start + str(rng.choice([rest, letter * 2 + rest, rest[0] + letter + rest[1:]]))

    return " ".join(map(misspell_word, title.split()))


CORRUPTIONS: dict = {"masked": mask_words, "buried": add_distractors, "misspelt": misspell_words}


def spoil(titles: Sequence[str], how: str, seed: int = 0) -> list[str]:
    """Corrupt each title. Its result does not depend on the other titles.

    Parameters
    ----------
    titles : sequence of str
    how : {"masked", "buried", "misspelt"}
        Remove 40% of the words, add three distractor sentences, or misspell 40% of the long words.
    seed : int, default 0

    Returns
    -------
    list of str
    """
    corrupt = get_option("corruption", how, CORRUPTIONS)
    return [corrupt(title, np.random.default_rng([seed, *title.encode()])) for title in titles]
