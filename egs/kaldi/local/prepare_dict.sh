#!/usr/bin/env bash
# A dictionary folder for utils/prepare_lang.sh, from lines of `word phone phone ...`. `word(2)` is `word`.
set -euo pipefail
lexicon=$1 dir=$2

mkdir -p "$dir"
rm -f "$dir/lexiconp.txt"  # prepare_lang.sh would prefer one left from an earlier run
{ echo '<unk> spn'; tr -s '\t\r ' ' ' < "$lexicon" | sed -e 's/^\([^ ]*\)([0-9]*) /\1 /' -e 's/ $//' -e '/^$/d'; } | sort -u > "$dir/lexicon.txt"
printf 'sil\nspn\n' > "$dir/silence_phones.txt"
echo sil > "$dir/optional_silence.txt"
cut -d' ' -f2- "$dir/lexicon.txt" | tr ' ' '\n' | sort -u | grep -vxF -f "$dir/silence_phones.txt" \
  > "$dir/nonsilence_phones.txt"
: > "$dir/extra_questions.txt"
