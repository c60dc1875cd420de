"""Spelling: the English dictionary, British variants, suggestions and correction."""

import difflib
import re
from collections import Counter
from functools import cache

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from spellchecker import SpellChecker

from voxelbridge.literature.text.tokens import WORD_PATTERN

MAX_WORD_LENGTH = 25  # longer words get no suggestion or correction
MIN_SIMILARITY = 0.87  # difflib's ratio, for a correction that needs more than one edit
MIN_ENGLISH_FREQUENCY = 2e-6  # for a correction that the corpus does not use
BRITISH_TO_AMERICAN = (
    (r"(?<=\w\w[iy])s(?=e|ing|ation)", "z"),
    (r"(?<=\w\w)our", "or"),
    (r"[ao]e(?=\w\w)", "e"),
    (r"(?<=[bt])re(?=s?$)", "er"),
    (r"ll(?=ing|ed|er)", "l"),
)


@cache
def load_dictionary() -> SpellChecker:
    """Load the American English dictionary and its word frequencies, once."""
    return SpellChecker(distance=1)


def list_spelling_variants(word: str) -> list[str]:
    """Return `word`, and the result of applying each British-to-American rule to it."""
    return [word, *(re.sub(british, american, word) for british, american in BRITISH_TO_AMERICAN)]


def suggest_spelling(word: str) -> str:
    """Return the most frequent English word within one edit of `word`, or else `word`."""
    english = load_dictionary()
    candidates = word.isascii() and len(word) <= MAX_WORD_LENGTH and english.candidates(word)
    return max(sorted(candidates or [word]), key=english.word_usage_frequency)


def correct_spelling(text: str, counts: Counter[str], bigrams: Counter[tuple[str, str]]) -> str:
    """Correct the words of `text` that are in neither the dictionary nor a corpus.

    `counts` and `bigrams` count the corpus's words and adjacent pairs. Acronyms are not changed.
    """
    options = [_list_corrections(w, counts, text.isupper()) for w in WORD_PATTERN.findall(text)]
    corrected = []
    for before, candidates, after in zip([[], *options], options, [*options[1:], []], strict=False):
        # The neighbours decide: "visual moton" is motion, and "moton cortex" is motor.
        scores = {
            word: sum(bigrams[neighbour.lower(), word] for neighbour in before)
            + sum(bigrams[word, neighbour.lower()] for neighbour in after)
            for word in set(candidates) - ENGLISH_STOP_WORDS
        }
        corrected.append(max(candidates, key=lambda word: (scores.get(word, -1), counts[word])))
    return WORD_PATTERN.sub(lambda _: corrected.pop(0), text)


def _list_corrections(typed: str, counts: Counter[str], is_upper_case_text: bool) -> list[str]:
    word, english = typed.lower(), load_dictionary()
    is_plain = word.isascii() and word.isalpha() and (typed[1:].islower() or is_upper_case_text)
    if not is_plain or not 3 <= len(word) <= MAX_WORD_LENGTH or word in counts or word in english:
        return [typed]
    edits = sorted(edit for edit in english.edit_distance_1(word) if len(edit) >= min(len(word), 4))
    if in_corpus := [edit for edit in edits if counts[edit] > 1]:
        return in_corpus
    frequency = english.word_usage_frequency
    if common := [e for e in edits if e[0] == word[0] and frequency(e) > MIN_ENGLISH_FREQUENCY]:
        return [max(common, key=frequency)]
    same_initial = [known for known, count in counts.items() if count > 2 and known[0] == word[0]]
    return difflib.get_close_matches(word, same_initial, 1, MIN_SIMILARITY) or [typed]
