"""Parts that several views and screens share."""
