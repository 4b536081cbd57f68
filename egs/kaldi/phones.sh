#!/usr/bin/env bash
# The baseline for phones: Kaldi alone, from a flat start through train_sat.sh, under a bigram of all training text.
# On `dev` are chosen the boost of silence, by the monophones; then the stage, the bigram's weight and the penalty.
set -euo pipefail

boosts="1.25 2.5 5 10"
stages="deltas sat"

here=$(cd "$(dirname "$0")" && pwd)
. "$here/local/common.sh"
. "$scripts/utils/parse_options.sh"

if [ $# != 3 ]; then
  echo "Usage: $0 [--boosts 'B B'] [--stages 'deltas lda_mllt sat'] <corpus> <part> <work-dir>" >&2
  echo " e.g.: $0 ru train_10m work" >&2
  echo "<corpus> is a folder from a prepare.py, and <part> one of its data folders." >&2
  exit 1
fi
corpus=$(absolute "$1")
enter "$3"
make_lang "$corpus/lexicon.txt" --position-dependent-phones false
make_data "$corpus/$2" train
for part in dev test; do
  make_data "$corpus/$part" $part
  sort "$corpus/$part/phone_text" > data/$part/text
done

# For recognition each phone is a word.
awk '{ print $1, $1 }' data/local/dict/nonsilence_phones.txt > phones.lexicon
"$here/local/prepare_dict.sh" phones.lexicon data/local/dict_test
utils/prepare_lang.sh --position-dependent-phones false --phone-symbol-table data/lang/phones.txt --sil-prob 0.1 \
  data/local/dict_test '<unk>' data/local/lang_test data/lang_test
cut -d' ' -f2- "$corpus/train/phone_text" | utils/lang/make_kn_lm.py -ngram-order 2 |
  arpa2fst --disambig-symbol='#0' --read-symbol-table=data/lang_test/words.txt - data/lang_test/G.fst

frames=$(feat-to-len scp:data/train/feats.scp ark,t:- | awk '{ sum += $2 } END { print sum }')
gaussians=$((frames / 40))
leaves=$(awk "BEGIN { print int(1.25 * sqrt($frames)) }")

recognise() {  # MODEL_FOLDER PART
  options="--nj 1 --skip-scoring true --acwt 0.125"
  if [ -f "$1/final.alimdl" ]; then
    # The first pass of decode_fmllr.sh has a beam of its own, under which a lattice of phones can take minutes.
    steps/decode.sh $options --beam 10 --lattice-beam 2 --model "$1/final.alimdl" "$1/graph" "data/$2" "$1/first_$2"
    steps/decode_fmllr.sh $options --lattice-beam 4 --si-dir "$1/first_$2" "$1/graph" "data/$2" "$1/decode_$2"
  else
    steps/decode.sh $options --lattice-beam 4 "$1/graph" "data/$2" "$1/decode_$2"
  fi
}

try_on_dev() {  # MODEL_FOLDER
  utils/mkgraph.sh data/lang_test "$1" "$1/graph"
  recognise "$1" dev
  echo "$(best_weights "$1/decode_dev" data/dev '4 5 6 8 10 13 16' '-2 -1 0 1') $1" >> on_dev
}

: > on_dev
for boost in $boosts; do
  train_mono "exp/$boost" "$boost" "$gaussians"
  try_on_dev "exp/$boost/mono"
done
boost=$(sort -n on_dev | sed -n 1p | cut -d/ -f2)
train_through_sat "exp/$boost" "$boost" "$leaves" "$gaussians"
for stage in $stages; do
  try_on_dev "exp/$boost/$stage"
done

read -r errors weight penalty model < <(sort -n on_dev)
recognise "$model" test
echo "$model, weight $weight, penalty $penalty: $errors% phone errors on dev," \
  "$(word_errors "$model/decode_test" data/test "$weight" "$penalty")% on test"
