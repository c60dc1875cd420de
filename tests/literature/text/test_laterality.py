"""Left/right parsing."""

import pytest

from voxelbridge.literature.text.laterality import find_body_sides


@pytest.mark.parametrize(
    ("text", "sides"),
    [
        ("Left-hand movement", {"limb": "left"}),
        ("tapping my RIGHT index finger", {"limb": "right"}),
        ("dots in the left visual field, right thumb", {"field": "left", "limb": "right"}),
        ("left and right hand movements", {}),
        ("left hand or right foot", {}),
        ("left-handed people", {}),
        ("on the right hand side", {}),
        ("left amygdala", {}),
        ("the left hand area", {}),
    ],
)
def test_find_body_sides(text, sides):
    assert find_body_sides(text) == sides
