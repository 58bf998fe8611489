"""The storage formats. Each module here that defines a `Storage` is found by itself."""
