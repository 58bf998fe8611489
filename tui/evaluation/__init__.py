"""Policies side by side, where each succeeds, and its rollouts beside the training data."""
