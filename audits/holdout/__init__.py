"""Embedded images, and their split into dev and holdout."""
