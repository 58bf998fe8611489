"""Whether the record of attempts holds together: numbering, seeds, schedules and outcomes."""
