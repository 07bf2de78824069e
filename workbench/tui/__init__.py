"""The terminal app. `state` knows nothing of Textual; widgets, views and screens draw it."""
