"""Results as documents, and documents as terminal text, Markdown, HTML and plots. Jobs and edges call `results`."""
