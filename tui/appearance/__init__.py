"""Each appearance group as a picture."""
