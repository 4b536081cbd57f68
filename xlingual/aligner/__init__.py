"""Forced alignment, and what people need around it: fine boundaries, confidence and long recordings."""
