#!/bin/sh
# Stands in for cc, c++, gcc, clang and the rest while a repository's build runs.
#
# Probes go to clang as they are. Any other step is written down and answered at once with a placeholder, which
# carries the numbers of the steps behind it through every rename and archive. Harrow then compiles the library's
# own sources itself, so no script can drop or add a flag, and tests and tools are never compiled at all.

case ${0##*/} in
*++*) language=c++ clang=$HARROW_LLVM/clang++ ;;
*) language=c clang=$HARROW_LLVM/clang ;;
esac

real() {
    "$clang" --start-no-unused-arguments -Wno-error=implicit-function-declaration -Wno-error=implicit-int \
        -Wno-error=int-conversion "--ld-path=$HARROW_LLD" --end-no-unused-arguments "$@"
}

probe() {
    real "$@"
    exit
}

[ -n "$HARROW_RECORDING" ] || probe "$@"
case $PWD in */CMakeTmp* | */CMakeScratch/* | */CompilerId* | */meson-private*) probe "$@" ;; esac

set -f
for word; do
    shift
    # shellcheck disable=SC2046
    case $word in @*) [ -f "${word#@}" ] && set -- "$@" $(cat "${word#@}") && continue ;; esac
    set -- "$@" "$word"
done

newline='
'
kind=program output='' depfile='' depends='' sources='' inputs='' previous=''
for word; do
    case $previous in
    -o) output=$word ;;
    -MF) depfile=$word ;;
    -MT | -MQ | -I | -D | -include | -imacros | -isystem | -Xlinker | -x) ;;
    *)
        case $word in
        - | -E | -S | -M | -MM | -fsyntax-only | --version | -\#\#\# | -print-* | --print-* | -Wl,--version | -Wl,-v | \
            conftest.* | /dev/null | */meson-private/*) probe "$@" ;;
        -c) kind=object ;;
        -shared | -r) [ $kind = object ] || kind=library ;;
        -MD | -MMD) depends=yes ;;
        -Wp,-MD,* | -Wp,-MMD,*) depfile=${word#-Wp,*,} ;;
        -o?*) output=${word#-o} ;;
        -*) ;;
        *.c | *.cc | *.cpp | *.cxx | *.c++ | *.C | *.s | *.S) sources=$sources$word$newline ;;
        *.h | *.hpp) ;;
        *) inputs=$inputs$word$newline ;;
        esac
        ;;
    esac
    previous=$word
done
[ "$output" != /dev/null ] && [ -n "$sources$inputs" ] || probe "$@"
[ $kind != object ] || [ -n "$sources" ] || probe "$@"

count=0
while [ -e "$HARROW_RECORDING/steps/$$.$count" ]; do count=$((count + 1)); done
step=$$.$count

IFS=$newline
deferred=''
for source in $sources; do
    [ -f "$source" ] || probe "$@"
    if [ "$source" -nt "$HARROW_RECORDING/copied" ]; then
        # make deletes the intermediate sources that it generates.
        cp "$source" "$HARROW_RECORDING/sources/$step-${source##*/}"
        # A short one may be a probe, whose answer must be true.
        [ "$(wc -c <"$source")" -lt 4096 ] || deferred=yes
    else
        deferred=yes
    fi
done
behind=''
if [ $kind != object ] && [ -n "$inputs" ]; then
    behind=$(for input in $inputs; do
        case $input in *.a) "$HARROW_AR" p "$input" ;; *) cat "$input" ;; esac
    done 2>/dev/null | LC_ALL=C grep -aoE 'harrow-(step|deferred):[0-9.]+;')
    case $behind in *deferred*) deferred=yes ;; esac
fi

mark="harrow-step:$step;"
[ -z "$deferred" ] || mark="harrow-deferred:$step;"
[ -n "$deferred" ] || real "$@" -w -O0 || exit
printf '%s\0' $kind $language "$PWD" "$output" "$behind" "$sources" "$@" >"$HARROW_RECORDING/steps/$step"

leave_mark() {
    [ -z "$deferred" ] || cat "$HARROW_RECORDING/empty.o" >"$1" || exit
    printf '\n%s\n' "$mark" "$behind" >>"$1"
    [ -z "$deferred" ] || [ -z "$depends$depfile" ] || : >"${depfile:-${1%.*}.d}"
}

if [ $kind = program ]; then
    [ -n "$deferred" ] || exit 0
    # Built only if the build goes on to run it, as it does a generator of sources.
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nexec "$HARROW_PYTHON" -m stage_runner.toolchain.recording.on_demand %s "$0" "$@"\n' "$step" \
        >"${output:-a.out}" && chmod +x "${output:-a.out}"
elif [ -n "$output" ] || [ $kind = library ]; then
    leave_mark "${output:-a.out}"
else
    for source in $sources; do
        name=${source##*/}
        leave_mark "${name%.*}.o"
    done
fi
