# shellcheck shell=bash disable=SC2154
# clang and clang++ as on an EL8 host. fujitsu.py sets folder, name and prefix above this.

target=x86_64-conda-linux-gnu
sysroot=$prefix/$target/sysroot

options=() inputs='' link=yes
for word; do
    case ${word%/} in
    # A compiler searches its system folders last, whoever names them. Here they would hide EL8's glibc.
    -I/usr/include | -I/usr/include/x86_64-linux-gnu) continue ;;
    -L/lib | -L/lib64 | -L/usr/lib | -L/usr/lib64 | -L/lib/x86_64-linux-gnu | -L/usr/lib/x86_64-linux-gnu) continue ;;
    -c | -E | -S | -M | -MM | -fsyntax-only) link='' ;;
    - | [!-]*) inputs=yes ;;
    esac
    options+=("$word")
done

# What the sysroot lacks, such as zlib and libffi, comes from the host.
options+=(-idirafter "$folder/clang-comp/include" -idirafter /usr/include/x86_64-linux-gnu -idirafter /usr/include)
if [[ -n $inputs && -n $link ]]; then
    options+=("-L$folder/clang-comp/lib" "-L$folder/lib64" "-L$sysroot/usr/lib64" -L/usr/lib/x86_64-linux-gnu)
    # The host's libraries call into its newer glibc, which they get when the program runs.
    options+=(-Xlinker --allow-shlib-undefined)
fi
exec "$prefix/bin/$name" "--target=$target" "--gcc-toolchain=$prefix" "--sysroot=$sysroot" "${options[@]}"
