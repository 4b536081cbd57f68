"""One module for each file format. Quoting, units and index bases are converted here and nowhere else."""
