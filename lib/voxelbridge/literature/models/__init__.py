"""Models that predict a brain map from a text."""
