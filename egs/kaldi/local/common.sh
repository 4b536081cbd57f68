# What the recipes share. Source it with $here set to the folder of the recipes.

scripts=${KALDI_SCRIPTS:-${KALDI_ROOT:-}/egs/wsj/s5}
[ -d "$scripts/steps" ] || { echo "$0: set KALDI_ROOT, or KALDI_SCRIPTS to a folder with steps/ and utils/" >&2; exit 1; }
scripts=$(cd "$scripts" && pwd)

absolute() { case $1 in /*) echo "$1" ;; *) echo "$PWD/$1" ;; esac; }

enter() {  # WORK
  mkdir -p "$1/conf"
  cd "$1"
  [ -e steps ] || ln -s "$scripts/steps" steps
  [ -e utils ] || ln -s "$scripts/utils" utils
  [ -e path.sh ] || cp "$here/path.sh" .
  [ -e conf/mfcc.conf ] || cp "$here/conf/mfcc.conf" conf/
  set +u; . ./path.sh; set -u
}

make_lang() {  # LEXICON [OPTIONS of prepare_lang.sh]
  "$here/local/prepare_dict.sh" "$1" data/local/dict
  utils/prepare_lang.sh "${@:2}" data/local/dict '<unk>' data/local/lang data/lang
}

make_grammar() {  # ARPA: gives data/lang_test
  mkdir -p data/lang_test
  cp -r data/lang/. data/lang_test
  gzip -cdf "$1" | arpa2fst --disambig-symbol='#0' --read-symbol-table=data/lang/words.txt - data/lang_test/G.fst
}

make_data() {  # FOLDER NAME: gives data/NAME, with features
  mkdir -p "data/$2"
  for file in wav.scp text utt2spk segments; do
    [ ! -f "$1/$file" ] || sort "$1/$file" > "data/$2/$file"
  done
  utils/utt2spk_to_spk2utt.pl "data/$2/utt2spk" > "data/$2/spk2utt"
  utils/fix_data_dir.sh "data/$2"
  steps/make_mfcc.sh --nj "${nj:-1}" --cmd "${cmd:-run.pl}" "data/$2"
  steps/compute_cmvn_stats.sh "data/$2"
}

train_mono() {  # EXP BOOST GAUSSIANS: gives EXP/mono
  steps/train_mono.sh --nj 1 --boost-silence "$2" --totgauss $(($3 < 1000 ? $3 : 1000)) data/train data/lang "$1/mono"
}

train_through_sat() {  # EXP BOOST LEAVES GAUSSIANS: from EXP/mono, gives EXP/deltas, EXP/lda_mllt and EXP/sat
  before=mono
  for step in deltas lda_mllt sat; do
    steps/align_si.sh --nj 1 --boost-silence "$2" data/train data/lang "$1/$before" "$1/${before}_ali"
    steps/train_$step.sh --boost-silence "$2" "$3" "$4" data/train data/lang "$1/${before}_ali" "$1/$step"
    before=$step
  done
}

word_errors() {  # DECODE_FOLDER DATA WEIGHT PENALTY: prints their percentage
  lattice-scale --inv-acoustic-scale="$3" "ark:gunzip -c $1/lat.*.gz|" ark:- 2> /dev/null |
    lattice-add-penalty --word-ins-penalty="$4" ark:- ark:- 2> /dev/null |
    lattice-best-path ark:- ark,t:- 2> /dev/null | utils/int2sym.pl -f 2- data/lang_test/words.txt |
    compute-wer --text --mode=all "ark:$2/text" ark:- 2> /dev/null | awk '/^%WER/ { print $2 }'
}

best_weights() {  # DECODE_FOLDER DATA [WEIGHTS PENALTIES]: prints the lowest errors, with their weight and penalty
  for weight in ${3:-8 10 12 14 17 20}; do
    for penalty in ${4:--1 0 1}; do
      echo "$(word_errors "$1" "$2" $weight $penalty) $weight $penalty"
    done
  done | sort -n | sed -n 1p
}
