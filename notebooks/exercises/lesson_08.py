"""Solutions, tests and hints for lesson 08: Text2Brain."""

import numpy as np
import torch

from voxelbridge.classroom.checks import Exercise
from voxelbridge.literature.models import encoder
from voxelbridge.literature.models.text2brain import networks

TOKEN_EMBEDDINGS = torch.randn(2, 4, 3, generator=torch.Generator().manual_seed(0))
ATTENTION_MASK = torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]])
SIMILARITY = np.array(
    [[0.9, 0.1, 0.3, 0.2], [0.5, 0.4, 0.6, 0.7], [0, 0, 0, 0], [0.1, 0.8, 0, 0.5]]
)


def compute_match(similarity: np.ndarray, compare: np.ufunc = np.less) -> np.ndarray:
    is_distractor = ~np.eye(len(similarity), dtype=bool)
    wins = compare(similarity, similarity.diagonal()[:, None]) & is_distractor
    return wins.sum(axis=1) / (len(similarity) - 1)


EXERCISES = {
    "mean_pool": Exercise(
        lambda answer: answer(TOKEN_EMBEDDINGS.clone(), ATTENTION_MASK.clone()),
        encoder.mean_pool,
        {
            "You averaged the padding in, so a text's vector depends on its batch.": (
                lambda tokens, _: tokens.mean(dim=1)
            ),
            "The padding is zeroed, but still counted. Divide by each text's own length.": (
                lambda tokens, mask: (tokens * mask[..., None]).mean(dim=1)
            ),
        },
        "multiply by attention_mask[..., None], sum over tokens, and divide by the mask's sum.",
    ),
    "upsampled_size": Exercise(
        lambda answer: [answer(4, 4, 2, 1, 1), answer(19, 4, 2, 1, 1), answer(5, 3, 3, 2, 0)],
        networks.compute_upsampled_size,
        {
            "The output padding is missing. It is added once.": (
                lambda *layer: networks.compute_upsampled_size(*layer) - layer[4]
            ),
            "Here padding is cropped from both ends of the output, not added.": (
                lambda *layer: networks.compute_upsampled_size(*layer) + 4 * layer[3]
            ),
        },
        "the stamps span (size - 1) * stride + kernel before any cropping.",
    ),
    "match": Exercise(
        lambda answer: answer(SIMILARITY.copy()),
        compute_match,
        {
            "Ties count in your favour, so a blank prediction would score 1. Use <.": (
                lambda similarity: compute_match(similarity, np.less_equal)
            ),
            "Ties count in your favour, and so does the own target. Use <.": (
                lambda similarity: (
                    compute_match(similarity, np.less_equal) + 1 / (len(similarity) - 1)
                )
            ),
            "You divided by all n targets. A study has n − 1 rivals.": (
                lambda similarity: compute_match(similarity) * (1 - 1 / len(similarity))
            ),
        },
        "compare each row with similarity.diagonal()[:, None], and count along the row.",
    ),
}
