"""The descriptor workbench."""
