from hypothesis import given
from hypothesis import strategies as st

from voxelbridge import literature

TITLES = literature.simulate_corpus(400).split()[2].titles


@given(st.sampled_from(TITLES), st.integers(0, 99))
def test_spoil_corrupts_independently_of_batch(title, seed):
    words = title.split()
    [masked], [buried] = (literature.spoil([title], how, seed) for how in ("masked", "buried"))
    assert len(masked.split()) == len(words) - round(0.4 * len(words))
    assert title.lower() in buried.lower()
    assert literature.spoil(["Another title", title], "masked", seed)[1] == masked
