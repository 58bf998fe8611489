"""Frames, timeline and plots of one attempt, or of two in step."""
