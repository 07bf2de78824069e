"""Finding and mending weaknesses on dev images."""
