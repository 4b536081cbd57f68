#!/usr/bin/env bash
# From audio to words with the same model, lexicon and language model: CPU seconds and word errors of xlingual beside
# Kaldi or HVite. Nobody adapts, and each runs on one thread.
set -euo pipefail

if [ $# != 6 ]; then
  echo "Usage: $0 kaldi|htk <model> <data> <lexicon> <arpa> <work-dir>" >&2
  echo "For Kaldi, <model> is of transfer --format kaldi without --lang. For HTK, it holds hmmdefs, and <arpa> is a bigram." >&2
  exit 1
fi
weight=11
TIMEFORMAT='%U + %S CPU seconds'
export OPENBLAS_NUM_THREADS=1
peer=$1 model=$(realpath "$2") data=$(realpath "$3") lexicon=$(realpath "$4") arpa=$(realpath "$5")
# In Kaldi's lexicon, each word pays ln 0.5 for having a pause after it or not.
penalty=$([ "$peer" = kaldi ] && echo -7.6 || echo 0)
here=$(cd "$(dirname "$0")/../kaldi" && pwd)
mkdir -p "$6"
work=$(realpath "$6")

echo "xlingual"
time xlingual decode --model "$model" --data "$data" --lexicon "$lexicon" --level word --lm "$arpa" -s $weight \
  -p "$penalty" --no-adapt --jobs 1 --out "$work/xlingual.ctm" --overwrite 2> "$work/xlingual.log"
xlingual score --level word --ref "$data" --hyp "$work/xlingual.ctm"

with_kaldi() {
  . "$here/local/common.sh"
  mkdir -p "$work/conf" "$work/exp"
  cp "$model/conf/mfcc.conf" "$work/conf"
  enter "$work"
  cp -r "$model" exp/model
  [ ! -f exp/model/final.alimdl ] || mv exp/model/final.alimdl exp/model/final.mdl
  rm -f exp/model/trans.1
  "$here/local/prepare_dict.sh" "$lexicon" dict
  cp "$model"/dict/*silence*.txt dict
  {
    utils/prepare_lang.sh --position-dependent-phones false dict '<unk>' data/local/lang data/lang
    make_grammar "$arpa"
    make_data "$data" test
  } &> log
  echo "mkgraph.sh, then decode.sh; the lang folder and the features are not counted"
  time utils/mkgraph.sh data/lang_test exp/model exp/model/graph &>> log
  time steps/decode.sh --nj 1 --skip-scoring true exp/model/graph data/test exp/model/decode &>> log
  echo "word errors $(word_errors exp/model/decode data/test $weight 0)%"
}

with_htk() {
  cd "$work"
  xlingual features --model "$model" --data "$data" --out features --overwrite 2> log
  echo 'SOURCEFORMAT = HTK' > features.cfg
  { printf '<s> [] sil\n</s> [] sil\n'; sed -e 's/([0-9]*)//' -e 's/$/ sp/' "$lexicon"; } > dict
  # HBuild stops at a word of the language model that has no entry, so each becomes a pause.
  awk 'NR == FNR { known[$1]; next } /^\\/ { unigrams = /1-grams/ } unigrams && /^-/ && !($2 in known) { print $2, "[] sil" }' \
    dict "$arpa" > unknown
  cat unknown >> dict
  cut -d ' ' -f 1 dict | sort -u > words
  HBuild -n "$arpa" -s '<s>' '</s>' words network &>> log
  echo "HVite; the network and the features are not counted"
  time HVite -C "$model/config" -C features.cfg -H "$model/macros" -H "$model/hmmdefs" -S features/features.scp \
    -w network -s $weight -t "${BEAM:-150}" -i hvite.mlf dict "$model/hmmlist" &>> log
  xlingual score --level word --ref "$data" --hyp hvite.mlf
}

"with_$peer"
