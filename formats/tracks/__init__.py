"""Articulators' tracks."""
