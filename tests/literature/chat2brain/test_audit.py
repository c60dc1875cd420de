import pytest

from voxelbridge import literature
from voxelbridge.literature import CHATAUG_KINDS
from voxelbridge.literature.data.terms import load_term_counts


@pytest.mark.real_data
def test_audit_detail_scores_real_abstract_perfectly():
    studies = literature.load_corpus("neuroquery").sample(20).studies.iloc[::-1]
    terms, counts = load_term_counts(studies["id"].tolist())
    real = [", ".join(terms[i] for i in row) for row in counts["abstract"].tolil().rows]
    text_table = studies.set_index("id").assign(**dict.fromkeys(CHATAUG_KINDS, real))
    detail = literature.audit_detail(text_table)
    assert detail["abstract"]["new words in the abstract"].mean() == 1
    assert detail["abstract"]["new words in another abstract"].mean() < 0.3
    assert detail["title"]["words in the abstract"].mean() > 0.6
