"""One job of a user in each file. Every edge calls these."""
