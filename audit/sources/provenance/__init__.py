"""Provenance. Each module here that defines a `ProvenanceSource` is found by itself."""
