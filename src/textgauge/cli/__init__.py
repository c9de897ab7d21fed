"""The `textgauge` command. Each subcommand parses, calls one job and prints."""
