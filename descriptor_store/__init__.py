"""Packs of descriptors and how they change."""
