"""Record the provenance of a dataset from any simulator loop."""
