# Runs as the virtual machine's only job. Descriptor 3 takes a line for each step: its name, and ok or what went wrong.
# /settings has MODULE, REMOVABLE, PREREQUISITES and CHECK_BEFORE, and /functions has: object, name, position.
. /settings
PATCH=/sys/kernel/livepatch/$MODULE
HOOKS=/sys/kernel/tracing/enabled_functions
HARMFUL_TAINTS=$((32 | 128 | 512 | 16384)) # a bad page, an oops, a warning, a soft lock-up

say() { echo "$*" >&3; }
fail() { say "$@"; exit; }
mark() { echo "<2>harrow: $*" >/dev/kmsg; }
taints() { echo $(($(cat /proc/sys/kernel/tainted) & HARMFUL_TAINTS)); }

run_check() {
    [ -e /check ] || return 0
    mark "check $1"
    (cd /tmp && timeout -s KILL 60 /check "$1" </dev/null 3>&-)
    say "check-$1 $?"
}

# The kernel signals tasks that lag behind after 15 seconds.
transition_ends() {
    for _ in $(seq 600); do
        [ "$(cat "$PATCH/transition" 2>/dev/null)" = 1 ] || return 0
        sleep 0.1
    done
    return 1
}

# Ftrace's own account: a hook that may change the instruction pointer is marked with I.
is_listed() {
    awk -v name="$2" -v object="$1" '$1 == name && (object == "vmlinux") != ($2 == "[" object "]") && / I / && /klp_ftrace_handler/' $HOOKS | grep -q .
}

# Ftrace lists code that has several names, as a system call has, under only one of them.
is_hooked() {
    is_listed "$1" "$2" && return
    for address in $(grep -F " $2" /proc/kallsyms | awk -v name="$2" '$3 == name { print $1 }'); do
        for alias in $(grep "^$address" /proc/kallsyms | awk '{ print $3 }'); do
            is_listed "$1" "$alias" && return
        done
    done
    return 1
}

mount -t tracefs tracefs /sys/kernel/tracing
ip link set lo up
for name in $PREREQUISITES; do
    insmod "/modules/$name.ko" && continue
    insmod "/modules/$name.inert.ko" || fail "boot the module $name does not load"
    say "inert $name"
done
say "boot ok"
dmesg -n 7
[ -z "$CHECK_BEFORE" ] || run_check before

mark loading
tainted=$(taints)
error=$(insmod /patch.ko 2>&1) || fail "load $error"
[ "$(cat "$PATCH/enabled")" = 1 ] || fail "load the module is no enabled live patch"
say "load ok"
transition_ends || fail "transition a task stays inside a patched function"
say "transition ok"

while read -r object name position; do
    [ "$position" != 0 ] || position='*'
    ls -d "$PATCH/$object/$name",$position >/dev/null && is_hooked "$object" "$name" || fail "patched $name is not hooked"
done </functions
say "patched ok"
run_check after

echo 0 >"$PATCH/enabled" && transition_ends || fail "revert a task stays inside the patch"
! grep -q klp_ftrace_handler $HOOKS || fail "revert a function is still hooked"
say "revert ok"
if [ -n "$REMOVABLE" ]; then
    # The kernel lets go of the module in the background.
    for _ in $(seq 100); do
        rmmod "$MODULE" 2>/dev/null && break
        sleep 0.1
    done
    [ ! -e "/sys/module/$MODULE" ] || fail "unload the module stays in use"
    say "unload ok"
fi
[ "$(taints)" = "$tainted" ] || fail "no_oops the kernel has marked itself as tainted"
mark reverted
say "no_oops ok"
run_check reverted
