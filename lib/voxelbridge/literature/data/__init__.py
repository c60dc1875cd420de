"""Corpora of studies: their container, file readers and simulation."""
