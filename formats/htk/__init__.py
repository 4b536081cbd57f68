"""The files of HTK."""
