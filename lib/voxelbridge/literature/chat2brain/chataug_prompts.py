"""ChatAUG's prompts. The few-shot examples describe fictional studies, and are model-written."""

from typing import NamedTuple

from voxelbridge.literature.llm import Prompt, conversation

EXAMPLE_TITLES = (
    "Neural correlates of impaired response inhibition in heavy smokers",
    "Hippocampal activity during route learning predicts later navigation accuracy",
    "Practice alters cortical responses to pitch changes in amateur musicians: an fMRI study",
)


class TextKind(NamedTuple):
    """How one kind of text is requested and checked.

    Attributes
    ----------
    instruction : str
    examples : tuple of str
        A reply for each of `EXAMPLE_TITLES`.
    max_tokens : int
    temperature : float
        Of the first attempt.
    max_overlap : float
        A reply that shares a larger fraction of its words with the title, in order, is an echo.
    """

    instruction: str
    examples: tuple[str, str, str]
    max_tokens: int
    temperature: float = 0.5
    max_overlap: float = 0.95


# The five kinds of text that ChatAUG writes for a study, by name.
CHATAUG_KINDS = {
    "distant title": TextKind(
        "Say the same thing in plain, different words",
        (
            "What happens in the brain when people addicted to cigarettes fail to stop an action",
            "Finding your way is easier if the hippocampus worked hard while you memorised "
            "the path",
            "How training changes the way a hobby player's brain hears higher and lower notes",
        ),
        max_tokens=40,
        temperature=0.7,
        max_overlap=0.6,
    ),
    "close title": TextKind(
        "Reword this title by changing its order and a few words",
        (
            "Deficient response inhibition in heavy smokers and its neural basis",
            "Later navigation accuracy is predicted by hippocampal activation in route learning",
            "In amateur musicians, training modifies cortical activity for pitch changes",
        ),
        max_tokens=48,
        temperature=0.7,
    ),
    "abstract": TextKind(
        "Write a two-sentence abstract for this study, naming the brain regions involved",
        (
            "We asked why heavy smokers find it hard to withhold a response. They showed less "
            "activity than controls in the right inferior frontal gyrus and anterior cingulate.",
            "We examined how the brain encodes new routes. Stronger hippocampal and "
            "parahippocampal activity during learning went with better spatial memory afterwards.",
            "We tested whether musical practice tunes hearing. After training, pitch changes "
            "evoked larger responses in the auditory cortex and superior temporal gyrus.",
        ),
        max_tokens=80,
    ),
    "experiment": TextKind(
        "Describe in one sentence what the participants in this study did",
        (
            "Smokers and non-smokers were scanned while they pressed a button for go signals and "
            "tried to withhold the press after a stop signal.",
            "Adults were scanned while they learned routes through a virtual town, and later "
            "navigated between its landmarks from memory.",
            "Amateur musicians were scanned before and after practice while they listened to "
            "tones and judged whether the pitch had changed.",
        ),
        max_tokens=60,
    ),
    "keywords": TextKind(
        "List five keywords for this study",
        (
            "response inhibition, smoking, addiction, cognitive control, prefrontal cortex",
            "spatial navigation, route learning, hippocampus, memory encoding, scenes",
            "pitch perception, music, auditory cortex, training, plasticity",
        ),
        max_tokens=36,
    ),
}
ROLE = "You help a neuroscientist to describe brain imaging studies. Give only the text asked for."


def build_chataug_prompt(title: str, kind: str, attempt: int = 0, seed: int = 0) -> Prompt:
    """Build the few-shot prompt for one kind of text about a study.

    Parameters
    ----------
    title : str
        The study's title.
    kind : str
        A key of `CHATAUG_KINDS`.
    attempt : int, default 0
        Each retry is a new sample, at a temperature higher by 0.2.
    seed : int, default 0

    Returns
    -------
    Prompt
    """
    instruction, examples, max_tokens, temperature, _ = CHATAUG_KINDS[kind]
    *example_requests, request = (f"{instruction}:\n{text}" for text in (*EXAMPLE_TITLES, title))
    messages = conversation(ROLE, zip(example_requests, examples, strict=True), request)
    return Prompt(messages, max_tokens, round(temperature + 0.2 * attempt, 2), seed)
