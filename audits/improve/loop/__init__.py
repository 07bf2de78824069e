"""`improve`: choosing a template and text on dev, then fitting them. docs/improving.md has the method."""
