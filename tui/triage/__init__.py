"""What failed, and what goes with failure."""
