"""A corpus's word statistics, and the query repairs that need only those."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from voxelbridge.literature.text.laterality import SIDE_BY_WORD, locate_sides
from voxelbridge.literature.text.spelling import correct_spelling, load_dictionary
from voxelbridge.literature.text.tokens import find_content_words, split_words

MIN_REMOVED_TOKENS = 10  # a smaller cut is more likely to lose meaning than to remove small talk
SWITCH_COST = 3.0  # in log odds, to start or end a run of small talk
MAX_TOKEN_KEYNESS = 3.0  # in absolute value, so that no single token decides


class Vocabulary:
    """The word frequencies of a corpus's titles, compared with those of general English.

    Parameters
    ----------
    titles : sequence of str
        The corpus's titles.

    Attributes
    ----------
    counts, bigrams : collections.Counter
        The occurrences of each word, and of each pair of adjacent words.
    total : int
        The number of words in all titles.
    """

    def __init__(self, titles: Sequence[str]) -> None:
        tokenised = [split_words(title) for title in titles]
        self.counts = Counter(word for words in tokenised for word in words)
        self.bigrams = Counter(pair for words in tokenised for pair in itertools.pairwise(words))
        self.total = self.counts.total()

    def correct_text(self, text: str) -> str:
        """Correct the words that are in neither English nor the titles, except for acronyms."""
        return correct_spelling(text, self.counts, self.bigrams)

    def compute_keyness(self, word: str) -> float:
        """Return the log ratio of the frequency of `word` in titles to that in general English."""
        if not load_dictionary()[word] and not self.counts[word]:
            return 0.0
        english_frequency = load_dictionary().word_usage_frequency(word) + 1e-6
        return math.log((self.counts[word] / self.total + 1e-6) / english_frequency)

    def compute_general_word_fraction(self, text: str) -> float:
        """Return the fraction of the content words of `text` whose keyness is 0 or less."""
        words = find_content_words(text) - SIDE_BY_WORD.keys()
        return sum(self.compute_keyness(word) <= 0 for word in words) / max(1, len(words))

    def remove_distractors(self, text: str) -> str:
        """Remove runs of small talk from `text`, unless nothing else would be left.

        Each token is labelled topic or small talk. The Viterbi algorithm finds the labelling with
        the highest total keyness, where a change of label has a cost, halved after punctuation.
        A side, and the word after it, are always kept.
        """
        tokens = text.split()
        token_of_word = [index for index, token in enumerate(tokens) for _ in split_words(token)]
        protected = {t for i in locate_sides(split_words(text)) for t in token_of_word[i : i + 2]}
        # The (score, kept tokens) of the best path that ends in each label.
        topic: tuple[float, list[str]] = (0.0, [])
        talk: tuple[float, list[str]] = (-SWITCH_COST / 2, [])
        cost = SWITCH_COST
        for index, token in enumerate(tokens):
            evidence = sum(self.compute_keyness(word) for word in split_words(token))
            evidence = max(-MAX_TOKEN_KEYNESS, min(MAX_TOKEN_KEYNESS, evidence))
            evidence += 100 * (index in protected)
            score, kept = max(topic, (talk[0] - cost, talk[1]))
            topic, talk = (score + evidence, [*kept, token]), max(talk, (topic[0] - cost, topic[1]))
            cost = SWITCH_COST / 2 if token[-1] in ".?!,;" else SWITCH_COST
        _, kept = max(topic, (talk[0] - SWITCH_COST / 2, talk[1]))
        is_shortened = 0 < len(kept) <= len(tokens) - MIN_REMOVED_TOKENS
        return " ".join(kept).rstrip(".,;") if is_shortened else text
