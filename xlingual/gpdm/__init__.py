"""Segment scorers."""
