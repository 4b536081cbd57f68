"""Fuzz one reader of a field linguist's files. Any exception but an XlingualError is a fault.

    python tests/fuzz/fuzz_field.py PARSER [-max_total_time=300 and other options of libFuzzer]

Needs atheris. A failing input is saved in the working folder; give its name as the last argument to run it again.
"""

from pathlib import Path

import atheris
import fuzz_text

with atheris.instrument_imports(include=["xlingual"], enable_loader_override=False):
    from xlingual.formats import orthography
    from xlingual.formats.annotations import eaf, eaf_writer, sheets, subtitles
    from xlingual.lang.spelling import spelled

DATA = Path(__file__).resolve().parent.parent / "data" / "field"


def read_eaf(path):
    eaf.linked_media(path)
    named = path.rename(path.with_suffix(".eaf"))
    path.with_suffix(".out").unlink(missing_ok=True)
    eaf_writer.write_eaf(path.with_suffix(".out"), eaf.read_eaf(named, Path("talk.wav")))


def samples(*names):
    return [(DATA / name).read_bytes() for name in names]


PARSERS = {
    "eaf": (read_eaf, samples("talk.eaf")),
    "subtitles": (subtitles.read_subtitles, samples("talk.srt", "talk.vtt")),
    "sheet": (sheets.read_sheet, [*samples("talk.csv"), b'file\ttext\tstart_ms\tend_ms\na\t"b\nc"\t1\t20\n']),
    "profile": (lambda path: spelled("Cháadhab", orthography.read_profile(path)), [*samples("letters.tsv"), b"a b\n"]),
}

if __name__ == "__main__":
    fuzz_text.main(PARSERS, __doc__)
