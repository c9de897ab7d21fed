"""Results as documents, and documents as terminal text, Markdown, HTML and plots. Jobs call `results`."""
