"""Left/right parsing, at two levels of strictness.

`find_sides` reports every mention of a side, so that a rewritten text can be checked against its
source. `find_body_sides` reports only the side of a limb or of the visual field, because its result
changes a predicted map.
"""

import re

from voxelbridge.literature.text.tokens import split_words

SIDE_BY_WORD = {
    **dict.fromkeys(["left", "leftward"], "left"),
    **dict.fromkeys(["right", "rightward"], "right"),
    **dict.fromkeys(["both", "bilateral", "bimanual"], "both"),
}
CONJUNCTIONS = frozenset({"and", "or", "but", "not", "than", "versus", "vs"})
WORDS_BEFORE_SIDE = CONJUNCTIONS | {"the", "my", "your", "his", "her", "their", "to", "on"}
WORDS_NOT_AFTER_SIDE = frozenset(
    {"a", "an", "the", "my", "his", "her", "it", "me", "us", "i", "so", "now", "away", "for", "at"}
)
BODY_PARTS = {
    "limb": r"hand(?![ -](?:side|domin|prefer))|(?:fore)?finger|thumb|wrist|(?:fore)?arm|elbow"
    r"|shoulder|foot|toe|ankle|knee|leg|limb|median nerve|button press",
    "field": r"visual (?:hemi)?field|hemifield",
}
MODIFIERS = "index|middle|ring|little|big|upper|lower"
# "left and right hand" names both sides, and "left hand area" is a brain region.
BODY_SIDE_PATTERNS = {
    category: re.compile(
        r"\b(left|right)(?:-? (?:and|or|versus|vs\.?) (?:the )?(left|right))?[ -]+"
        rf"(?:(?:{MODIFIERS}) )?(?:{parts})(?:e?s)?\b(?! (?:area|knob)\b)"
    )
    for category, parts in BODY_PARTS.items()
}


def locate_sides(words: list[str]) -> dict[int, str]:
    """Map the index of each word that names a side to the word that it modifies, or to ""."""
    windows = zip(["", *words], words, [*words[1:], ""], strict=False)
    return {
        index: "" if after in CONJUNCTIONS | WORDS_NOT_AFTER_SIDE else after
        for index, (before, word, after) in enumerate(windows)
        if word in SIDE_BY_WORD
        # "She left a note" and "right now" name no side.
        and (after not in WORDS_NOT_AFTER_SIDE or before in WORDS_BEFORE_SIDE)
    }


def find_sides(text: str) -> list[tuple[str, str]]:
    """Return each named side with the word that it modifies: ("left", "hand") or ("left", "")."""
    words = split_words(text)
    return [(SIDE_BY_WORD[words[index]], noun) for index, noun in locate_sides(words).items()]


def find_named_sides(text: str) -> set[str]:
    """Return which of "left", "right" and "both" `text` names."""
    return {side for side, _ in find_sides(text)}


def preserves_sides(query: str, candidate: str) -> bool:
    """Check that a rewritten query keeps the laterality of the original.

    Parameters
    ----------
    query : str
        The original text.
    candidate : str
        The rewritten text.

    Returns
    -------
    bool
        True if `candidate` gives the same sides to the same nouns as `query`, and adds no side.
    """
    expected = {(side, noun) for side, noun in find_sides(query) if noun}
    nouns = {noun for _, noun in expected}
    actual = {(side, noun) for side, noun in find_sides(candidate) if noun in nouns}
    return actual == expected and find_named_sides(query) == find_named_sides(candidate)


def find_body_sides(text: str) -> dict[str, str]:
    """Return the side of each `BODY_PARTS` category: {"limb": "left"} for "left hand".

    A category that is named on both sides is omitted.
    """
    normalised = " ".join(text.lower().split())
    named = {
        category: {side for pair in pattern.findall(normalised) for side in pair if side}
        for category, pattern in BODY_SIDE_PATTERNS.items()
    }
    return {category: sides.pop() for category, sides in named.items() if len(sides) == 1}
