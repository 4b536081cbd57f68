#!/usr/bin/env bash
# From a system of another language and a few minutes of transcribed speech to a Kaldi triphone system.
# xlingual takes the place of steps/train_mono.sh; all else is Kaldi's own.
set -euo pipefail

stage=0
nj=1
cmd=run.pl
leaves=300
gaussians=1500
train_opts=  # for steps/train_deltas.sh

here=$(cd "$(dirname "$0")" && pwd)
scripts=${KALDI_SCRIPTS:-${KALDI_ROOT:-}/egs/wsj/s5}
[ -d "$scripts/steps" ] || { echo "$0: set KALDI_ROOT, or KALDI_SCRIPTS to a folder with steps/ and utils/" >&2; exit 1; }
scripts=$(cd "$scripts" && pwd)
. "$scripts/utils/parse_options.sh"

if [ $# != 4 ]; then
  echo "Usage: $0 [--stage N] [--nj N] [--leaves N] [--gaussians N] <source-exp> <data> <lexicon> <work-dir>" >&2
  echo " e.g.: $0 \$KALDI_ROOT/egs/wsj/s5/exp/tri2b ~/czech/data/train ~/czech/lexicon.txt work" >&2
  echo "<data> has wav.scp (with absolute paths), text and utt2spk." >&2
  exit 1
fi
absolute() { case $1 in /*) echo "$1" ;; *) echo "$PWD/$1" ;; esac; }
source=$(absolute "$1") data=$(absolute "$2") lexicon=$(absolute "$3")

mkdir -p "$4/conf"
cd "$4"
[ -e steps ] || ln -s "$scripts/steps" steps
[ -e utils ] || ln -s "$scripts/utils" utils
[ -e path.sh ] || cp "$here/path.sh" .
[ -e conf/mfcc.conf ] || cp "$here/conf/mfcc.conf" conf/
set +u; . ./path.sh; set -u

if [ "$stage" -le 0 ]; then
  "$here/local/prepare_dict.sh" "$lexicon" data/local/dict
  utils/prepare_lang.sh data/local/dict '<unk>' data/local/lang data/lang
fi

if [ "$stage" -le 1 ]; then
  mkdir -p data/train
  for file in wav.scp text utt2spk segments; do
    [ ! -f "$data/$file" ] || sort "$data/$file" > data/train/$file
  done
  utils/utt2spk_to_spk2utt.pl data/train/utt2spk > data/train/spk2utt
  utils/fix_data_dir.sh data/train
  steps/make_mfcc.sh --nj "$nj" --cmd "$cmd" data/train
  steps/compute_cmvn_stats.sh data/train
fi

if [ "$stage" -le 2 ]; then
  # make_mfcc.sh has just run any commands in wav.scp, so they are allowed here too.
  xlingual transfer --source "$source" --data data/train --lexicon data/local/dict/lexicon.txt \
    --format kaldi --lang data/lang --out exp/transfer --jobs "$nj" --allow-commands
fi

if [ "$stage" -le 3 ]; then
  steps/align_si.sh --nj "$nj" --cmd "$cmd" data/train data/lang exp/transfer exp/transfer_ali
  # shellcheck disable=SC2086
  steps/train_deltas.sh --cmd "$cmd" $train_opts "$leaves" "$gaussians" data/train data/lang exp/transfer_ali exp/tri1
fi

if [ "$stage" -le 4 ]; then
  "$here/local/prepare_unigram.sh" data/train/text data/lang data/lang_test
  for system in transfer tri1; do
    utils/mkgraph.sh data/lang_test exp/$system exp/$system/graph
  done
fi
