#!/usr/bin/env bash
# From a system of another language and a few minutes of transcribed speech to words, with Kaldi.
# xlingual takes the place of steps/train_mono.sh; all else is Kaldi's own.
set -euo pipefail

stage=0
nj=1
cmd=run.pl
leaves=300
gaussians=1500
train_opts=  # for steps/train_sat.sh
lm=  # an ARPA file; by default, a unigram of the transcripts
test=  # a data folder to recognise

here=$(cd "$(dirname "$0")" && pwd)
. "$here/local/common.sh"
. "$scripts/utils/parse_options.sh"

if [ $# != 4 ]; then
  echo "Usage: $0 [--stage N] [--nj N] [--leaves N] [--gaussians N] [--lm ARPA] [--test DIR] \\" >&2
  echo "  <source-exp> <data> <lexicon> <work-dir>" >&2
  echo " e.g.: $0 \$KALDI_ROOT/egs/wsj/s5/exp/tri2b ~/czech/data/train ~/czech/lexicon.txt work" >&2
  echo "<data> has wav.scp (with absolute paths), text and utt2spk." >&2
  exit 1
fi
source=$(absolute "$1") data=$(absolute "$2") lexicon=$(absolute "$3")
lm=${lm:+$(absolute "$lm")} test=${test:+$(absolute "$test")}
enter "$4"

[ "$stage" -gt 0 ] || make_lang "$lexicon"
[ "$stage" -gt 1 ] || make_data "$data" train

if [ "$stage" -le 2 ]; then
  # make_mfcc.sh has just run any commands in wav.scp, so they are allowed here too.
  xlingual transfer --source "$source" --data data/train --lexicon data/local/dict/lexicon.txt \
    --format kaldi --lang data/lang --out exp/transfer --jobs "$nj" --allow-commands
fi

if [ "$stage" -le 3 ]; then
  steps/align_fmllr.sh --nj "$nj" --cmd "$cmd" data/train data/lang exp/transfer exp/transfer_ali
  # shellcheck disable=SC2086
  steps/train_sat.sh --cmd "$cmd" $train_opts "$leaves" "$gaussians" data/train data/lang exp/transfer_ali exp/sat
fi

if [ "$stage" -le 4 ]; then
  if [ -n "$lm" ]; then
    make_grammar "$lm"
  else
    "$here/local/prepare_unigram.sh" data/train/text data/lang data/lang_test
  fi
  for system in transfer sat; do
    utils/mkgraph.sh data/lang_test exp/$system exp/$system/graph
  done
fi

if [ "$stage" -le 5 ] && [ -n "$test" ]; then
  make_data "$test" test
  for system in transfer sat; do
    steps/decode_fmllr.sh --nj "$nj" --cmd "$cmd" --skip-scoring true exp/$system/graph data/test exp/$system/decode
    echo "$system: $(word_errors exp/$system/decode data/test 12 0)% word errors"
  done
fi
