"""The settings' part in checkpoint names."""

from voxelbridge import literature


def test_get_identity_holds_format_1_values():
    assert literature.text2brain_settings("smoke", None).get_identity() == {
        "encoder": "toy",
        "pooling": "mean",
        "fine_tune": False,
        "channels": (8, 4, 2, 1),
        "dropout": 0.5,
        "epochs": 2,
        "patience": 3,
        "batch_size": 16,
        "learning_rate": 1e-2,
        "encoder_learning_rate": 1e-5,
        "weight_decay": 0.1,
        "warmup_share": 0.03,
    }
