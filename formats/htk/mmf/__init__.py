"""HTK's macro files, in text and in binary."""
