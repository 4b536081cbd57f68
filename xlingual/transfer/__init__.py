"""Transfer: a model for a new language from models of others."""
