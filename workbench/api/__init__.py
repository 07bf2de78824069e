"""The Python API, which the command line and the TUI call too. `workbench` itself exports its names."""
