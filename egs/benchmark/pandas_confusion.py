"""The peer of `xlingual confuse`: expand two CTMs to a row for each frame, merge them and count."""

import sys

import numpy as np
import pandas as pd


def frames(path: str, name: str) -> pd.DataFrame:
    table = pd.read_csv(path, sep=" ", names=["id", "channel", "start", "duration", name], keep_default_na=False)
    starts, lengths = (np.rint(100 * table[column]).astype(int) for column in ("start", "duration"))
    rows = table[["id", name]].assign(frame=starts).loc[table.index.repeat(lengths)]
    rows["frame"] += rows.groupby(level=0).cumcount()
    return rows


if __name__ == "__main__":
    reference, hypothesis, out = sys.argv[1:]
    merged = frames(reference, "target").merge(frames(hypothesis, "source"), on=["id", "frame"])
    merged.groupby(["target", "source"]).size().unstack(fill_value=0).to_csv(out, sep="\t")
