"""What the rules found, and what they could not check."""
