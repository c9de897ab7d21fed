"""From rows' statistics to summaries, clusters and the verdicts of gates."""
