"""Labels in time: alignments and transcripts."""
