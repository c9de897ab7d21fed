"""A large language model as the judge."""
