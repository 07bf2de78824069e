"""Whether a difference is more than chance. docs/statistics.md gives the methods and their reasons."""
