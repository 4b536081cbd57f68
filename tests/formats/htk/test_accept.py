"""Our verdict on each composed model, beside what HTK made of it."""

from dataclasses import replace

import pytest
from htk_files import DATA, stored

from xlingual.corpus import Corpus
from xlingual.errors import FormatError, XlingualError
from xlingual.tools import api

ACCEPT = DATA / "accept"
ROWS = [line.split("\t") for line in (ACCEPT / "verdicts.tsv").read_text().splitlines()[1:]]
HTK = {case: (hvite, herest) for case, _, hvite, herest, _ in ROWS if "not kept" not in case}

# HTK refuses or miscomputes these, but each has one right reading: that of another case.
MENDED = {
    "bom": "base",
    "gconst_wrong": "base",
    "kind_with_k": "base",
    "macro_before_options": "base",
    "shared_m_across_states": "shared_m_across_states_inline",
    "shared_m_twice_in_state": "base",
}
# HTK loads these, and then gives NaN, no path, or a distribution that nobody meant.
REFUSED_BY_US = {
    "mean_nan": "<MEAN> holds a value that is not a finite number",
    "trans_no_exit": "no way from the entry to the exit",
    "variance_negative": "<VARIANCE> holds a value that is not a positive number",
    "variance_zero": "<VARIANCE> holds a value that is not a positive number",
    "weight_nan": "found 0.5, nan",
    "weight_negative": "found 1.2, -0.2",
}
REFUSED_BY_BOTH = {
    "comment": "found '# note'",
    "forward_reference": '~m "g1" is used but not defined before',
    "full_in_diag_set": "<INVCOVAR> cannot be in a set",
    "hmm_missing": "not defined: b",
    "macro_defined_twice": "defined twice",
    "macro_name_1024": "at most 1023 bytes",
    "mean_short": "a mean of 12 numbers",
    "mixture_index_repeated": "components 1, 1",
    "mixture_over_count": "components 1, 2, 3",
    "no_options": "is the macros file missing",
    "nummixes_missing": "<NUMMIXES> 1",
    "rclass": "<RCLASS> is not supported",
    "space_in_keyword": "< MEAN >",
    "state_missing": "calls for states 2 to 3",
    "trans_row_0989": "row 2 of <TRANSP>",
    "truncated": "the end of the file",
    "weights_sum_0989": "add up to 1",
    "weights_sum_1011": "add up to 1",
}
WRONG_FEATURES = ("kind_mismatch", "kind_user")
REFUSED = REFUSED_BY_US | REFUSED_BY_BOTH
LOADED = sorted(HTK.keys() - REFUSED.keys() - set(WRONG_FEATURES))
SPEECH = Corpus((replace(stored("mfcc_0").utterances[0], words=("a", "b", "a")),))


def read(case):
    return api.read_model(ACCEPT / f"{case}.mmf", hmm_list=ACCEPT / "list")


@pytest.mark.parametrize("case", LOADED)
def test_scores_are_those_of_htk(case):
    hvite, herest = HTK[MENDED.get(case, case)]
    model = read(case)
    trained = api.train(SPEECH, model=model, iterations=1)
    if case != "tee_first_and_last":  # which HERest cannot train
        assert trained.log_likelihoods[0] == pytest.approx(float(herest.split()[1]), abs=1e-4)
    if "tee" not in case:  # a skipped model has a score but no segment
        total = api.align(model, SPEECH)["u1"].phones.scores.sum()
        assert total == pytest.approx(float(hvite.split()[1]), abs=0.06)


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(case):
    assert HTK[case][0].startswith("ok") == (case in REFUSED_BY_US)
    with pytest.raises(FormatError, match=f"{case}.mmf") as refusal:
        read(case)
    assert REFUSED[case] in str(refusal.value)


@pytest.mark.parametrize("case", WRONG_FEATURES)
def test_a_model_of_other_features_loads_but_takes_no_speech(case, caplog):
    model = read(case)
    with pytest.raises(XlingualError) as refusal:
        api.align(model, SPEECH)
    assert "holds 13 MFCC_0" in caplog.text + str(refusal.value)


@pytest.mark.parametrize("case", ["shared_m_across_states", "shared_m_twice_in_state"])
def test_herest_computes_a_reused_gaussian_rightly_as_we_write_it(htk, tmp_path, case):
    api.write_model(tmp_path / "ours.mmf", read(case))
    data = ["-I", ACCEPT / "phone.mlf", "-M", tmp_path, ACCEPT / "list", DATA / "feat/mfcc_0/u1.htk"]
    assert HTK[MENDED[case]][1].split()[1][:8] in htk("HERest", "-T", 1, "-H", tmp_path / "ours.mmf", *data)
