"""Readers, catalog, frames, rules, splits, analyses, reports and the command line."""
