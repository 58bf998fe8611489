"""Logs of a policy's rollouts. Each format is a module here, and gives ordinary provenance in memory."""
