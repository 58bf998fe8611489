"""Where the dataset has evidence, as a heat map."""
