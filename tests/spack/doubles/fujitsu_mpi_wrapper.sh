# shellcheck shell=bash disable=SC2154
# mpifcc, mpiFCC and mpifrt. fujitsu.py sets folder and name above this.

libraries=(-lmpi)
case $name in
mpifcc) compiler=${OMPI_CC-} ;;
mpiFCC) compiler=${OMPI_CXX-} libraries=(-lmpi_cxx -lmpi) ;;
mpifrt) compiler=${OMPI_FC-} libraries=(-lmpi_usempi_ignore_tkr -lmpi_mpifh -lmpi) ;;
esac
read -ra command <<<"$compiler"
((${#command[@]})) || command=("$folder/bin/${name#mpi}")

compile=("-I$folder/include/mpi/fujitsu" -pthread) link=("-L$folder/lib64" "${libraries[@]}") show=''
for word; do
    case $word in
    -show | -showme | --showme) show=yes ;;
    -showme:compile | --showme:compile) echo "${compile[*]}" && exit ;;
    -showme:link | --showme:link) echo "${link[*]}" && exit ;;
    -c | -E | -S) link=() command+=("$word") ;;
    *) command+=("$word") ;;
    esac
done
command+=("${compile[@]}" "${link[@]}")
[[ -n $show ]] || exec "${command[@]}"
echo "${command[*]}"
