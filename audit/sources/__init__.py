"""Readers of what is on disk: a dataset's rows, its frames, its provenance and its labels."""
