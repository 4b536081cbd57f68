# Kaldi's programs come from $KALDI_ROOT if that is set, and are otherwise expected on the PATH.
if [ -f "${KALDI_ROOT:-}/tools/config/common_path.sh" ]; then
  export PATH=$KALDI_ROOT/tools/openfst/bin:$PATH
  . "$KALDI_ROOT/tools/config/common_path.sh"
fi
export PATH=$PWD/utils:$PATH
export LC_ALL=C
export OPENBLAS_NUM_THREADS=1  # on matrices this small, more threads only wait for one another
