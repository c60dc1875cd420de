"""Text2Semantics' dynamic prompt. The few-shot examples are fictional, and are model-written."""

from collections.abc import Sequence

from voxelbridge.literature.llm import Prompt, conversation

Strings = Sequence[str]
INSTRUCTION = (
    "You turn a query about the brain into the terms that a neuroscientist would search for. The "
    "related studies may be irrelevant. Reply with a short list of terms. If terms were tried "
    "before, give new ones that are like the good terms and unlike the bad."
)
TITLES_PER_PROMPT = 3
MAX_TOKENS = 20
RETRY_TEMPERATURE = 0.7


def format_request(query: str, titles: Strings, good: Strings = (), bad: Strings = ()) -> str:
    """Format the part of the prompt that changes: similar titles, earlier terms, and the query."""
    lines = ["Related studies:", *(f"- {title}" for title in titles[:TITLES_PER_PROMPT])]
    lines += [f"Good terms so far: {', '.join(good)}"] if good else []
    lines += [f"Bad terms so far: {', '.join(bad)}"] if bad else []
    task = f"Give {'other' if good or bad else 'scientific'} terms for this query:"
    return "\n".join([*lines, task, " ".join(query.split())])


# Each example's request, and its reply.
EXAMPLES = {
    format_request(
        "what goes on when I have been awake all night",
        ["Reduced amygdala responses after sleep loss", "Slow waves in the sleeping brain"],
    ): "sleep deprivation, fatigue, vigilance",
    format_request(
        "my bus was late again, anyway why do my ears keep ringing, cheers",
        ["Auditory cortex in tinnitus", "Ringing sounds and distress"],
        good=["tinnitus", "hearing"],
        bad=["buses", "waiting"],
    ): "auditory cortex, phantom sounds, distress",
    format_request(
        "correlates of left hand in reaching and",
        ["Grasping with the left hand", "Parietal control of reach and grasp"],
        good=["arm movement"],
    ): "grasping, motor control, parietal cortex",
    format_request(
        "why is it so hard to give up cigarettes",
        ["Cue reactivity in nicotine dependence", "Quitting and prefrontal control"],
    ): "nicotine addiction, craving, smoking cues",
}


def build_dynamic_prompt(
    query: str, titles: Strings, good: Strings = (), bad: Strings = (), seed: int = 0
) -> Prompt:
    """Build a round's prompt. It is greedy until there are earlier terms, and then it samples."""
    messages = conversation(INSTRUCTION, EXAMPLES.items(), format_request(query, titles, good, bad))
    return Prompt(messages, MAX_TOKENS, RETRY_TEMPERATURE if good or bad else 0.0, seed)
