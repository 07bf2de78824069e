"""Explanations and searches, as text and as pictures."""
