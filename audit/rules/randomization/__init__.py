"""Whether draws did what was declared: their ranges, their variation, their effect, and curricula."""
