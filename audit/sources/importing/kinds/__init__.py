"""A module for each kind of source. Each defines an `ImportKind`, which is found without being listed."""
