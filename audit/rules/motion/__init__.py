"""Whether the action and the state agree with each other, and from one episode to the next."""
