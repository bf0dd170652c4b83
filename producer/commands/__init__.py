"""One module a command. Each imports all that is slow with `lazy`, so that `--help` is quick."""
