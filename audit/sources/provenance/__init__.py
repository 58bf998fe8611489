"""Provenance from either source, and which attempt made which episode."""
