"""One module for each command, under the name of the command."""
