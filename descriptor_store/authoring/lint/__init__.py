"""Finding bad descriptor text."""
