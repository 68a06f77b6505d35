# shellcheck shell=bash disable=SC2154
# fcc, FCC and frt. fujitsu.py sets folder, name, real, version, machine and fast above this.
# Where the real one warns of an option and goes on without it, this fails: nobody reads warnings.

set -f
case $name in
fcc) inherited=${fcc_ENV-} ;;
FCC) inherited=${FCC_ENV-} ;;
frt) inherited=${FORT90C-} ;;
esac
# shellcheck disable=SC2086
set -- $inherited "$@"
printf '%s\0' "$name" "$@" >"$folder/calls/${EPOCHREALTIME/[.,]/}-$$"

refuse() {
    echo "$name: error: $1" >&2
    exit 1
}

banner() {
    if [[ $name == frt ]]; then
        echo "frt (FRT) $version 20230509"
    else
        echo "$name (FCC) $version 20230509"
        echo "simulating gcc version 6.1"
    fi
    echo "Copyright FUJITSU LIMITED 2019-2023"
}

k_option() {
    case $1 in
    fast) options+=(-O3) ;;
    openmp) options+=(-fopenmp) openmp=yes ;;
    PIC | pic) options+=(-fPIC) ;;
    largepage | nolargepage | noopenmp | openmp_simd | noopenmp_simd | SVE | NOSVE | A64FX) ;;
    eval | noeval | fp_contract | nofp_contract | fp_relaxed | nofp_relaxed | fz | nofz) ;;
    fast_matmul | nofast_matmul | ilfunc | ilfunc=* | noilfunc | lib | nolib | mfunc | mfunc=*) ;;
    simd | simd=* | nosimd | swp | noswp | unroll | unroll=* | nounroll | zfill | zfill=*) ;;
    ocl | noocl | preex | nopreex | omitfp | noomitfp | prefetch_* | cmodel=*) ;;
    parallel | noparallel | visimpact | restp | restp=* | optmsg=*)
        [[ -z $clang ]] || refuse "-K$1 is for Trad mode only."
        ;;
    *) refuse "-K$1 is unrecognized option." ;;
    esac
}

clang_only() {
    [[ -n $clang ]] || refuse "$1 is unrecognized option. It is for Clang mode (-Nclang) only."
}

clang='' openmp='' ssl2='' fortran='' show_banner='' link=yes options=() libraries=()
[[ ${1-} == -Nclang && $name != frt ]] && clang=yes
while (($#)); do
    case $1 in
    -o | -MF | -MT | -MQ | -Xlinker | -Xassembler | -include)
        options+=("${@:1:2}") # the next word is no option, whatever it looks like
        shift
        ;;
    -c | -E | -S) link='' options+=("$1") ;;
    --version) show_banner=yes ;;
    -Nclang)
        [[ $name != frt ]] || refuse "-Nclang is unrecognized option."
        [[ -n $clang ]] || refuse "-Nclang must be the first option."
        ;;
    -Nnoclang) [[ -z $clang ]] || refuse "-Nnoclang cannot follow -Nclang." ;;
    -Nfjomplib) [[ -z $clang ]] || refuse "-Nfjomplib is for Trad mode only." ;;
    -Nlibomp | -Nline | -Nnoline | -Nfjprof | -Nnofjprof | -Nlst | -Nlst=* | -Nsrc) ;;
    -K?*)
        list=${1#-K}
        for word in ${list//,/ }; do k_option "$word"; done
        ;;
    -SSL2 | -SSL2BLAMP) ssl2=$1 ;;
    -N?* | -SSL2?*) refuse "$1 is unrecognized option." ;;
    --linkfortran) fortran=yes ;;
    -Wl,-[KN][a-z]* | -Wl,-SSL2*) refuse "ld does not know ${1#-Wl,}." ;;
    -mllvm)
        clang_only "$1"
        shift
        ;;
    -ffj-* | -Rpass* | -Qunused-arguments) clang_only "$1" ;;
    -mcpu=a64fx* | -msve-vector-bits=*)
        clang_only "$1"
        [[ $machine != aarch64 ]] || options+=("$1")
        ;;
    -march=armv8* | -mtune=a64fx) [[ $machine != aarch64 ]] || options+=("$1") ;;
    -std=c++2[03] | -std=gnu++2[03]) refuse "invalid value '${1#-std=}' in '$1'" ;;
    *) options+=("$1") ;;
    esac
    shift
done

if [[ -n $show_banner ]]; then
    banner
    exit
fi
[[ $ssl2 != -SSL2BLAMP || -n $openmp ]] || refuse "-SSL2BLAMP needs -Kopenmp."
[[ -z $ssl2 ]] || libraries+=("$folder/lib64/libfjlapackexsve.so")
[[ -z $fortran ]] || libraries+=("$folder/lib64/libfj90i.so")
[[ -z $openmp || -z $ssl2$fortran ]] || libraries+=("$folder/lib64/libfjomp.so")
if [[ -n $link ]] && ((${#libraries[@]})); then
    # Loaded even if nothing calls them, as with the real one.
    for word in --push-state --no-as-needed "${libraries[@]}" --pop-state; do
        options+=(-Xlinker "$word")
    done
fi
[[ -z $fast ]] || options+=(-O0 -g0)

# GCC finds its own parts and the assembler by PATH. The shell's default for it is not exported.
export PATH
exec "$real" "${options[@]}"
