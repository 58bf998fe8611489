"""The landing view: every attempt beside its frames."""
