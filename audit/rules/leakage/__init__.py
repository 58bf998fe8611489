"""Whether the sides of a split are as separate as its claim says."""
