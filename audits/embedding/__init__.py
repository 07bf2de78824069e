"""From images and prompts to unit vectors, through a cache."""
