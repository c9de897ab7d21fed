"""`python -m textgauge`."""

from textgauge.cli.main import main

main()
