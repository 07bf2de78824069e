"""From images and packs to findings."""
