"""Parts that several tabs and screens share."""
