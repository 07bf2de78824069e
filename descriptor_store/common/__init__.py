"""Errors, limits, text, files and tables, as every package uses them."""
