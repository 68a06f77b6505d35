# shellcheck shell=bash disable=SC2154
# mpirun and mpiexec. fujitsu.py sets folder, name and real above this.

printf '%s\0' "$name" "$@" >"$folder/calls/${EPOCHREALTIME/[.,]/}-$$"

options=()
while (($#)); do
    if [[ $1 == --prefix && ${2-} -ef $folder ]]; then
        shift # the host's Open MPI is not in this folder
    else
        options+=("$1")
    fi
    shift
done
exec "$real" "${options[@]}"
