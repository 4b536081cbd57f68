"""One module for each command: read, call the core, write, sum up. See `xlingual.tools.api`."""
