"""The `harrow` command. Keep heavy imports inside the commands, so that `--help` is quick."""
