#!/usr/bin/env bash
# A copy of a lang folder with G.fst: every word of the lexicon, at its count in the transcripts plus one.
set -euo pipefail
text=$1 lang=$2 out=$3

mkdir -p "$out"
cp -r "$lang"/. "$out"
awk 'NR == FNR { if ($1 !~ /^(<eps>|<s>|<\/s>|#0)$/) { count[$1] = 1; total++ }; next }
     { for (i = 2; i <= NF; i++) if ($i in count) { count[$i]++; total++ }; ends++; total++ }
     END { for (word in count) print 0, 0, word, word, log(total / count[word]); print 0, log(total / ends) }' \
    "$lang/words.txt" "$text" |
  fstcompile --isymbols="$lang/words.txt" --osymbols="$lang/words.txt" | fstarcsort --sort_type=ilabel > "$out/G.fst"
