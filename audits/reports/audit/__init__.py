"""An audit for people to read: in a terminal, a browser, a pull request or a spreadsheet."""
