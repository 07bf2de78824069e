"""Exporting a pack. It is above the text formats, because the binary ones need the model."""
