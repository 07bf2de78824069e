"""What a model must offer, and open_clip as the one that does."""
