"""Small recorded datasets and runnable examples."""
