"""Writing descriptors with LLMs: generate, expand, review and lint."""
