#!/usr/bin/env bash
# Take a model folder of xlingual on through HTK: decode it with HVite, re-estimate it with HERest, and count
# confusions in HVite's own output. Needs xlingual, HVite and HERest on the PATH. After `xlingual demo demo`:
#
#   egs/htk/run.sh demo/transfer demo/russian/{train,test,lexicon.txt,lm_text} out
set -euo pipefail

if [ $# -ne 6 ]; then
  echo "usage: $0 MODEL TRAIN_DATA TEST_DATA LEXICON LM_TEXT OUT" >&2
  exit 2
fi
model=$1 train=$2 test=$3 lexicon=$4 lm_text=$5 out=$6
weights=(-s 6 -p 2)
mkdir -p "$out/herest"

# Given the folder, xlingual would use its best model. HTK gets the monophones at its top, so compare on those.
monophones=(-C "$model/config" -H "$model/macros" -H "$model/hmmdefs" --hmm-list "$model/hmmlist")

# HTK reads WAV files under the model's own config. Feature files also serve segments, other rates and other codecs.
xlingual features "${monophones[@]}" --data "$train" --out "$out/train"
xlingual features "${monophones[@]}" --data "$test" --out "$out/test"
echo "SOURCEFORMAT = HTK" > "$out/features.cfg"

# htk PROGRAM FOLDER ARGUMENT ...: run a program of HTK on the definitions in FOLDER.
htk() {
  "$1" -C "$model/config" -C "$out/features.cfg" -H "$2/macros" -H "$2/hmmdefs" "${@:3}" "$model/hmmlist"
}

# recognise FOLDER SCRIPT MLF [OPTION ...]
recognise() {
  htk HVite "$1" -S "$2" -i "$3" -l '*' -t 250 -w "$out/bigram.slf" "${weights[@]}" "${@:4}" "$model/dict"
}

xlingual decode "${monophones[@]}" --data "$test" --lm-text "$lm_text" "${weights[@]}" \
  --network-out "$out/bigram.slf" --out "$out/xlingual.mlf"
recognise "$model" "$out/test/features.scp" "$out/hvite.mlf"

# HERest wants phones, with the pauses marked.
xlingual align "${monophones[@]}" --data "$train" --lexicon "$lexicon" --out "$out/train.mlf"
htk HERest "$model" -T 1 -t 250 150 1000 -S "$out/train/features.scp" -I "$out/train.mlf" -M "$out/herest" \
  > "$out/herest.log"
xlingual train "${monophones[@]}" -S "$out/train/features.scp" -I "$out/train.mlf" --iterations 1 \
  --out "$out/reestimated" 2> "$out/train.log"
recognise "$out/herest" "$out/test/features.scp" "$out/herest.mlf"

# -f makes HVite print states. With a source's model in place of $model, this is step 2 of the published method.
recognise "$model" "$out/train/features.scp" "$out/states.mlf" -f
xlingual confuse --ref "$out/train.mlf" --hyp "hvite=$out/states.mlf" --out "$out/confusion.tsv"

echo "xlingual decode:     $(xlingual score --ref "$test" --hyp "$out/xlingual.mlf")"
echo "HVite:               $(xlingual score --ref "$test" --hyp "$out/hvite.mlf")"
echo "HVite after HERest:  $(xlingual score --ref "$test" --hyp "$out/herest.mlf")"
echo "xlingual train:      $(grep -o 'log-likelihood per frame .*' "$out/train.log")"
echo "HERest:              $(grep -o 'log prob per frame .*' "$out/herest.log")"
