"""A small folder laid out as MOCHA-TIMIT is. Its "articulators" steer two tones, so that they can be recovered."""

import numpy as np
import soundfile

CHANNELS = "ui_x li_x ul_x ll_x tt_x ui_y li_y ul_y ll_y tt_y tb_x td_x v_x **** bn_x tb_y td_y v_y **** bn_y".split()
PHONES = np.array(["sh", "aa", "ii", "m"])
IPA = {"sh": "ʃ", "aa": "aː", "ii": "iː", "m": "m"}


def write_speaker(folder, count=10):
    random = np.random.default_rng(0)
    mixing, seconds = random.normal(0, 300, (2, 20)), np.arange(24000) / 16000
    header = ["EST_File Track", "DataType binary", "ByteOrder 01", "NumFrames 700", "NumChannels 20"]
    header += ["BreaksPresent true", *(f"Channel_{i} {name}" for i, name in enumerate(CHANNELS)), "EST_Header_End\n"]
    folder.mkdir()
    for number in range(1, count + 1):
        moves = np.sin(2 * np.pi * (seconds[:, None] * random.uniform(0.8, 2, 2) + random.random(2)))
        tones = np.sin(2 * np.pi * np.cumsum([800, 3000] + moves * [400, 900], axis=0) / 16000).sum(axis=1)
        name = folder / f"{folder.name}_{number:03}"
        audio = 0.2 * tones * (seconds >= 0.2) + random.normal(0, 0.01, len(seconds))
        soundfile.write(f"{name}.wav", audio, 16000, format="NIST")
        rows = np.column_stack([seconds, np.ones(len(seconds)), moves @ mixing + 2000])[:22400:32]  # ends early
        rows[300:310, 6] = np.nan
        name.with_suffix(".ema").write_bytes("\n".join(header).encode() + rows.astype("<f4").tobytes())
        phones = PHONES[(moves[4000::1600] > 0) @ [1, 2]]
        lines = (f"{(i + 2) / 10} {(i + 3) / 10} {phone}\n" for i, phone in enumerate(phones))
        name.with_suffix(".lab").write_text("0 0.1 sil\n0.1 0.2 breath\n" + "".join(lines))
    (folder / "wav.scp").write_text("".join(f"{wav.stem} {wav}\n" for wav in sorted(folder.glob("*.wav"))))
    return folder


def mview(signals):
    """MVIEW's structure array for SciPy to save, from (name, rate, values)."""
    rows = [(name, float(rate), values.reshape(len(values), -1)) for name, rate, values in signals]
    return np.array([rows], [("NAME", object), ("SRATE", object), ("SIGNAL", object)])
