from voxelbridge.core.settings import ValidatedSettings


class Released(ValidatedSettings):
    FORMAT_1_FIELDS = ("width",)
    width: int = 4


class Extended(Released):
    depth: int = 2


def test_get_identity_ignores_new_field_at_its_default():
    assert Released().get_identity() == Extended().get_identity() == {"width": 4}
    assert Extended(depth=3).get_identity() == {"width": 4, "depth": 3}
