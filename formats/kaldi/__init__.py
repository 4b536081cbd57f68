"""The files of Kaldi."""
