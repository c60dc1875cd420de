"""Word tokenisation."""

import re

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

WORD_PATTERN = re.compile(r"[^\W_]+(?:['’][^\W_]+)?")


def split_words(text: str) -> list[str]:
    """Return the lower-case words of `text`, in order."""
    return WORD_PATTERN.findall(text.lower().replace("’", "'"))


def find_content_words(text: str) -> set[str]:
    """Return the lower-case words of `text` that are not English stop words."""
    return set(split_words(text)) - ENGLISH_STOP_WORDS
