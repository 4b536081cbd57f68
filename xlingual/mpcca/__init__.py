"""The mPCCA extractor."""
