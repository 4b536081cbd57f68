"""The recordings of known text in four Debian packages, and whom to credit for them.

Languages go by the names of espeak-ng's voices. Russian and Czech are left out, since xlingual is measured on them.
"""

import gzip
import re
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

SHARE = Path("/usr/share")

ASTERISK = {"en": "en-us", "es": "es-419", "fr": "fr", "it": "it"}
ASTERISK_VOICES = {"en": "en_US_f_Allison", "es": "es_MX_f_Allison", "fr": "fr_CA_f_June", "it": "it_IT_m_Carlo"}
TUX_PAINT = ("be", "bg", "ca", "da", "el", "es", "fr", "lt", "ml", "nl", "pt_BR", "ro")
# Hebrew's syllables are written without vowels, and espeak-ng misreads the Portuguese and Ukrainian ones.
KLETTRES = ("ar", "da", "de", "en", "en_GB", "es", "fr", "hu", "it", "lt", "ml", "nl", "tn")
LETTERS_BY_NAME = ("ar", "ml")  # elsewhere a letter may be read by its name or by its sound
# KTuberling has no transcripts. In these languages, its files are named after the words, in full spelling.
KTUBERLING = ("en", "es", "it", "nl")
MISNAMED = ("gafasdesol", "occhialidasole", "sphynx", "broccolli", "ufo", "moonwalker", "fallingstar", "palmtree")
VOICES = {"en": "en-us", "en_GB": "en-gb", "pt_BR": "pt-br"}


class Recording(NamedTuple):
    package: str
    language: str
    speaker: str
    name: str
    path: Path
    text: str


def asterisk():
    for code, language in ASTERISK.items():
        package = f"asterisk-core-sounds-{code}"
        listing = SHARE / "doc" / package / f"core-sounds-{code}.txt.gz"
        for line in gzip.decompress(listing.read_bytes()).decode(errors="replace").splitlines():
            name, _, text = line.partition(":")
            path = SHARE / "asterisk/sounds" / ASTERISK_VOICES[code] / f"{name}.g722"
            if path.is_file() and not name.startswith("letters/"):
                yield Recording(f"{package}-g722", language, "asterisk", name, path, text)


def tux_paint():
    stamps = SHARE / "tuxpaint/stamps"
    for code in TUX_PAINT:
        for path in sorted(stamps.rglob(f"*_desc_{code}.*")):
            name = path.relative_to(stamps).as_posix().rpartition("_desc_")[0]
            captions = stamps / f"{name}.txt"
            # Letters and numbers were recorded apart from their captions, often by other people.
            if name.startswith(("symbols/alphabets", "symbols/math")) or not captions.is_file():
                continue
            caption = re.search(rf"^{code}\.utf8=(.*)", captions.read_text("utf-8", errors="replace"), re.MULTILINE)
            if caption:
                yield Recording("tuxpaint-stamps-default", VOICES.get(code, code), "tuxpaint", name, path, caption[1])


def klettres():
    root = SHARE / "klettres"
    for code in KLETTRES:
        for sound in ElementTree.parse(root / code / "sounds.xml").iter("sound"):
            path = root / sound.get("file")
            if path.is_file() and (path.parent.name == "syllab" or code in LETTERS_BY_NAME):
                name = f"{path.parent.name}/{path.stem}"
                yield Recording("klettres-data", VOICES.get(code, code), "klettres", name, path, sound.get("name"))


def ktuberling():
    for code in KTUBERLING:
        for path in sorted((SHARE / "ktuberling/sounds" / code).iterdir()):
            word = path.stem.rpartition("_")[2]
            if word not in MISNAMED:
                yield Recording("ktuberling-data", VOICES.get(code, code), "ktuberling", path.stem, path, word)


def recordings():
    return [*asterisk(), *tux_paint(), *klettres(), *ktuberling()]


def credit(package):
    """The copyright holders and the licence, from the last paragraph of the package's file that covers the sounds."""
    folder = package.removeprefix("asterisk-core-sounds-")  # as the source package names it: fr-g722
    text = (SHARE / "doc" / package / "copyright").read_text("utf-8")
    paragraphs = [dict(re.findall(r"^([\w-]+):(.*(?:\n[ \t].*)*)", part, re.MULTILINE)) for part in text.split("\n\n")]
    covering = [
        fields for fields in paragraphs if any(fnmatch(folder, files) for files in fields.get("Files", "").split())
    ]
    holders = [line.strip() for line in covering[-1]["Copyright"].strip().splitlines()]
    return "; ".join(holders), covering[-1]["License"].split()[0]
