"""Naming, editing, planning and saving a split."""
