"""The before/after audit, with its controls and its gate."""
