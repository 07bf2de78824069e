"""Packs between people: importing a file, merging files, and what travels with a pack."""
