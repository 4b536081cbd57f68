"""Acoustic models for a new language, from models of other languages.

This package is the core: records and algorithms on arrays. It opens no file and prints nothing.
Files are in `xlingual.formats`; the commands, as Python functions, in `xlingual.tools.api`.
"""
