"""Each parameter: requested, attempted and kept."""
