"""Reading what other pipelines wrote down about their attempts, for `import`."""
