"""One module a command. Each imports only click at the top, so that `--help` is quick."""
