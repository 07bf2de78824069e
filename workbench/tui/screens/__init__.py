"""Whole screens, and the help that is made from their keys."""
