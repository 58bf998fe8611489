"""What a policy observes: vectors against their contract, and depth."""
