"""Whether the literature covers a query, and which parts of the query may have been misread."""

import re
from typing import NamedTuple

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from voxelbridge.literature.models.text2map.estimator import Text2Map
from voxelbridge.literature.text.laterality import find_body_sides
from voxelbridge.literature.text.spelling import (
    list_spelling_variants,
    load_dictionary,
    suggest_spelling,
)
from voxelbridge.literature.text.tokens import split_words

MAX_CHARACTERS = 20_000  # far beyond any encoder's limit; longer text is rejected untokenised
NEGATION_PATTERN = re.compile(
    r"\b(?:not|no(?![ -]?go\b)|non|never|neither|nor|without|except|excluding|cannot|absence of"
    r"|lack of|(?:rather|other|more|less) than|instead of|versus|vs|minus|\w+n['’]t)\b| [<>-] ",
    re.IGNORECASE,
)


class Verdict(NamedTuple):
    """The coverage classification of a query.

    Attributes
    ----------
    label : {"covered", "not covered", "unreadable"}
        Only a covered query gets a map by default.
    closeness : float
        The mean cosine with the ten nearest training titles, or NaN if the text was not embedded.
    notes : tuple of str
        The reasons for the label, and caveats.
    """

    label: str
    closeness: float
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join([f"{self.label.capitalize()}.", *self.notes])


def validate_query(text: str, model: Text2Map) -> Verdict | None:
    """Return an "unreadable" verdict if `text` is empty or too long to embed, or else None."""
    encoder = model.get_encoder()
    if not text.strip():
        reason = "The query is empty."
    elif len(text) > MAX_CHARACTERS or encoder.count_tokens([text])[0] > encoder.max_tokens:
        reason = f"The encoder reads {encoder.max_tokens} tokens at most. Shorten the query."
    else:
        return None
    return Verdict("unreadable", float("nan"), (reason,))


def classify_coverage(text: str, closeness: float, model: Text2Map) -> Verdict:
    """Classify a valid query by its unknown words and its `closeness` to the training titles."""
    words = [w for w in split_words(text) if w not in ENGLISH_STOP_WORDS and not w.isdigit()]
    words = [word for word in dict.fromkeys(words) if len(word) > 1 or not word.isascii()]
    notes = []
    if unknown := [word for word in words if not _is_known_word(word, model)]:
        listed = ", ".join(map(_format_unknown_word, unknown[:8]))
        notes.append(f"Unknown words: {listed}. Check the spelling; only English is read.")
    if len(unknown) >= len(words) / 2:
        reason = notes[0] if unknown else "No word in the query names a topic."
        return Verdict("unreadable", closeness, (reason,))
    if closeness < (limit := model.settings_.least_closeness):
        reason = f"No studies are close to it (closeness {closeness:.2f}, where {limit} is needed)."
        return Verdict("not covered", closeness, (reason, *notes))
    if negation := NEGATION_PATTERN.search(text):
        notes.append(
            f"“{negation[0].strip()}” is not understood: what follows it is drawn too. "
            "To subtract one topic from another, ask for a contrast of two queries."
        )
    if model.settings_.side_tilt and find_body_sides(text):
        notes.append("The hemisphere for a side of the body comes from a rule, not from studies.")
    return Verdict("covered", closeness, tuple(notes))


def _is_known_word(word: str, model: Text2Map) -> bool:
    """Return whether the dictionary or the corpus has `word`, or its American spelling."""
    variants = list_spelling_variants(word)
    return bool(load_dictionary().known(variants) or model.count_known_words(variants))


def _format_unknown_word(word: str) -> str:
    return word if (suggestion := suggest_spelling(word)) == word else f"{word} ({suggestion}?)"
