"""Whether the dataset is what its own metadata says, and whether LeRobot would read it right."""
