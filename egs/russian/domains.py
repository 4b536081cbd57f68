"""Accuracy across two domains of Russian, before and after `adapt`, as a Markdown table.

The domains are read prose (festvox-ru, 16 kHz) and telephone prompts (asterisk-core-sounds-ru with its -wav package,
8 kHz). espeak-ng pronounces both, so that they share one set of phones. They are laid out under DATA.
"""

import gzip
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common import espeak
from common.layout import Clip, first_minutes, write_data_folder, write_lexicon
from common.protocol import measure, options, print_header, print_row, sources_of

from xlingual.tools import api

MIN_PHONE_COUNT = 15


def prose(share: Path) -> list[Clip]:
    voice = share / "festival" / "voices" / "russian" / "msu_ru_nsh_clunits"
    lines = re.findall(r'\( *(\w+) "(.*)" *\)', (voice / "etc" / "txt.done.data").read_text(encoding="utf-8"))
    return [
        Clip(key, voice / "wav" / f"{key}.wav", "prose", espeak.words_of(text.replace("+", ""))) for key, text in lines
    ]


def prompts(share: Path) -> list[Clip]:
    script = gzip.decompress((share / "doc" / "asterisk-core-sounds-ru" / "core-sounds-ru.txt.gz").read_bytes())
    folder = share / "asterisk" / "sounds" / "ru_RU_f_IvrvoiceRU"
    lines = dict(re.findall(r"(?m)^([\w/-]+): *([^][()<>*#\dA-Za-z\n]+)$", script.decode("utf-8-sig")))
    clips = (
        Clip(key.replace("/", "-"), folder / f"{key}.wav", "prompts", espeak.words_of(text))
        for key, text in lines.items()
    )
    return [clip for clip in clips if clip.words and clip.audio.is_file()]


def lay_out(data: Path, domains: dict[str, list[Clip]]) -> None:
    lexicon = espeak.pronounce("ru", [clip for clips in domains.values() for clip in clips])
    common = [set(espeak.common_phones(clips, lexicon, MIN_PHONE_COUNT)) for clips in domains.values()]
    lexicon = espeak.within(lexicon, set.union(*common))
    write_lexicon(data / "lexicon.txt", lexicon)
    for name, clips in domains.items():
        clips = sorted((clip for clip in clips if espeak.is_plausible(clip, lexicon)), key=lambda clip: clip.id)
        train = [clip for index, clip in enumerate(clips) if index % 10 not in (0, 3, 5)]
        parts = {"train": train, "dev": first_minutes(clips[3::10], 3), "test": first_minutes(clips[::5], 6)}
        parts |= {f"train_{minutes}m": first_minutes(train, minutes) for minutes in (2, 10)}
        for part, chosen in parts.items():
            write_data_folder(data / name / part, chosen, lexicon)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--share", type=Path, default=Path("/usr/share"), help="default: %(default)s")
    arguments = parser.parse_args()
    data, lexicon = arguments.data, arguments.data / "lexicon.txt"
    domains = {"prose": prose(arguments.share), "prompts": prompts(arguments.share)}
    lay_out(data, domains)
    print_header("Monophones transferred on 10 minutes of", "Own domain", "Other domain", "After `adapt` on 2 minutes")
    with api.settings(jobs=arguments.jobs):
        for own, other in (list(domains), list(domains)[::-1]):
            model = api.transfer(sources_of(arguments), data / own / "train_10m", lexicon, context=False).model
            adapted = api.adapt(model, data / other / "train_2m", lexicon).model
            tests = (model, own), (model, other), (adapted, other)
            print_row([own, *(measure(tested, data / domain)[0] for tested, domain in tests)])


if __name__ == "__main__":
    main()
