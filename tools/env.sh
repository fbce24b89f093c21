# shellcheck shell=bash
# Makes `atc` mean omforge with --kernels=vendor, in this shell. It changes no file.
# Source it in bash or zsh after CANN's set_env.sh, which puts the vendor's atc first on PATH.

omforge_folder=$(dirname -- "$(realpath -- "${BASH_SOURCE[0]:-$0}")")
# Installed, the link is beside this script; in a checkout, it is among the build's products.
[ -e "$omforge_folder/atc" ] || omforge_folder=${OMFORGE_BUILD:-${omforge_folder%/*}/build}/tools

if [ ! -x "$omforge_folder/atc" ]; then
  echo "env.sh: there is no $omforge_folder/atc. Run tools/setup.sh first." >&2
  unset omforge_folder
  return 1
fi

[ "${PATH%%:*}" = "$omforge_folder" ] || export PATH="$omforge_folder:$PATH"
unset omforge_folder

# A later flag wins, so any choice of the user's own stays in force.
case ${OMFORGE_FLAGS:-} in
  --kernels=vendor*) ;;
  *) OMFORGE_FLAGS="--kernels=vendor${OMFORGE_FLAGS:+ $OMFORGE_FLAGS}" ;;
esac
export OMFORGE_FLAGS
