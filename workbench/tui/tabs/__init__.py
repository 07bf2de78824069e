"""The tabs of an open pack."""
