"""The commands. `app.COMMANDS` lists them."""
