"""Recordings: their container, file readers and simulation."""
