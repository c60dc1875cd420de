"""Solutions, tests and hints for lesson 09: ChatAUG."""

from voxelbridge.classroom.checks import Exercise, compute_checksum
from voxelbridge.literature.chat2brain.audit import compute_overlap
from voxelbridge.literature.chat2brain.chataug import TRAINING_ORDER
from voxelbridge.literature.llm import conversation

EXAMPLES = [("one", "un"), ("two", "deux")]
TEXTS_BY_KIND = {kind: kind.upper() for kind in sorted(TRAINING_ORDER) if kind != "title"}
WORD_SETS = {"pain", "insula", "heat", "reward", "vision"}, {"pain"}, {"pain", "insula", "skin"}


def order_texts(title: str, texts: dict[str, str]) -> list[str]:
    return [{"title": title, **texts}[kind] for kind in TRAINING_ORDER]


EXERCISES = {
    "conversation": Exercise(
        lambda answer: compute_checksum(answer("Translate.", list(EXAMPLES), "three")),
        conversation,
        {
            "The examples are missing. Each is a user turn and then an assistant turn.": (
                lambda instruction, _, request: conversation(instruction, [], request)
            ),
            "The request is missing. It is the last user turn.": (
                lambda instruction, examples, _: conversation(instruction, examples, "")[:-1]
            ),
        },
        "one system message, a user and an assistant message for each example, then the request.",
    ),
    "new_words_found": Exercise(
        lambda answer: answer(*map(set, WORD_SETS)),
        lambda text, title, abstract: compute_overlap(text - title, abstract),
        {
            "The title's own words are counted, so an echo would score well. Take them out.": (
                lambda text, _, abstract: compute_overlap(text, abstract)
            ),
            "You divided by the abstract's words. Divide by the number of new words.": (
                lambda text, title, abstract: compute_overlap(abstract, text - title)
            ),
        },
        "sets subtract with - and intersect with &.",
    ),
    "seven_texts": Exercise(
        lambda answer: compute_checksum(answer("TITLE", dict(TEXTS_BY_KIND))),
        order_texts,
        {
            "That is six. The title comes last as well as first.": (
                lambda title, texts: order_texts(title, texts)[:-1]
            ),
            "You took the dictionary's order. Name the kinds in the paper's order.": (
                lambda title, texts: [title, *texts.values(), title]
            ),
        },
        "return a list: the title, the five kinds in the order of the table, and the title again.",
    ),
}
