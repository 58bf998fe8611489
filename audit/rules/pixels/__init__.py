"""What the frames show, against the rows, the other frames and the provenance. These rules only warn."""
