"""The terminal app. `state` knows nothing of Textual; widgets, tabs and screens draw it."""
