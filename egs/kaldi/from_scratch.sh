#!/usr/bin/env bash
# The baseline: Kaldi alone, from a flat start through train_sat.sh, to word errors.
# The boost of silence, the language model's weight and the penalty are chosen on `dev`.
set -euo pipefail

boosts="1.0 1.5 2.5"
leaves=500
gaussians=4000

here=$(cd "$(dirname "$0")" && pwd)
. "$here/local/common.sh"
. "$scripts/utils/parse_options.sh"

if [ $# != 4 ]; then
  echo "Usage: $0 [--boosts 'B B'] [--leaves N] [--gaussians N] <corpus> <part> <arpa> <work-dir>" >&2
  echo " e.g.: $0 mboshi train_10m trigram.arpa work" >&2
  echo "<corpus> has lexicon.txt and the data folders <part>, dev and test." >&2
  exit 1
fi
corpus=$(absolute "$1") arpa=$(absolute "$3")
enter "$4"
make_lang "$corpus/lexicon.txt"
make_grammar "$arpa"
make_data "$corpus/$2" train
make_data "$corpus/dev" dev
make_data "$corpus/test" test

recognise() { steps/decode_fmllr.sh --nj 1 --skip-scoring true "$1/graph" "data/$2" "$1/decode_$2"; }

: > on_dev
for boost in $boosts; do
  exp=exp/boost$boost
  train_mono "$exp" "$boost" "$gaussians"
  train_through_sat "$exp" "$boost" "$leaves" "$gaussians"
  utils/mkgraph.sh data/lang_test "$exp/sat" "$exp/sat/graph"
  recognise "$exp/sat" dev
  echo "$(best_weights "$exp/sat/decode_dev" data/dev) $boost" >> on_dev
done

read -r errors weight penalty boost < <(sort -n on_dev)
recognise "exp/boost$boost/sat" test
echo "boost $boost, weight $weight, penalty $penalty: $errors% word errors on dev," \
  "$(word_errors "exp/boost$boost/sat/decode_test" data/test "$weight" "$penalty")% on test"
