"""The `textgauge` command. Each subcommand parses, calls one workflow and prints."""
