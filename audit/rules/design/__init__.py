"""Whether the design of the data allows what is claimed of it."""
