# shellcheck shell=bash
# fleetsh at the bash prompt: eval "$(fleetsh init bash)"
#
# Enter and ← become macros: a function looks at the line, and then the key does what it did before.

_fleetsh() {
  # History gets the line as it was typed, in place of this call.
  history -s -- "$1"
  command fleetsh -- "$1"
}

# The line is quoted before bash parses it, so nothing in it is expanded or run.
_fleetsh_on_enter() {
  local pattern='^[[:space:]]*/(goal|loop|bg|agents|remind|watch)([[:space:]]|$)' quote="'\\''"
  if [[ ${READLINE_LINE,,} =~ $pattern ]]; then
    READLINE_LINE="_fleetsh '${READLINE_LINE//\'/"$quote"}'"
  fi
}

_fleetsh_on_left() {
  [[ -n $READLINE_LINE ]] || command fleetsh agents </dev/tty
}

# _fleetsh_wrap KEYMAP BINDINGS KEY FUNCTION SPARE_KEY
_fleetsh_wrap() {
  local bindings=$'\n'$2 before
  [[ $bindings == *$'\n'"\"$3\": "* ]] || return 0
  before=${bindings#*$'\n'"\"$3\": "}
  before=${before%%$'\n'*}
  [[ $before != *'\C-x\C-_'* ]] || return 0
  bind -m "$1" -x "\"\\C-x\\C-_$5a\": $4"
  bind -m "$1" "\"\\C-x\\C-_$5b\": $before"
  bind -m "$1" "\"$3\": \"\\C-x\\C-_$5a\\C-x\\C-_$5b\""
}

_fleetsh_bind() {
  local keymap bindings
  for keymap in emacs vi-insert vi-command; do
    bindings=$(bind -m "$keymap" -s && bind -m "$keymap" -p)
    # Only these few lines matter, and searching them all again and again is slow.
    bindings=$(LC_ALL=C grep -E '^"(\\C-[mj]|(\\e|\\M-)[[O]D)"' <<<"$bindings")
    bindings=${bindings//\"\\M-/\"\\e}
    _fleetsh_wrap "$keymap" "$bindings" '\C-m' _fleetsh_on_enter 1
    _fleetsh_wrap "$keymap" "$bindings" '\C-j' _fleetsh_on_enter 2
    _fleetsh_wrap "$keymap" "$bindings" '\e[D' _fleetsh_on_left 3
    _fleetsh_wrap "$keymap" "$bindings" '\eOD' _fleetsh_on_left 4
  done
}

if [[ $- == *i* ]] && ((BASH_VERSINFO[0] >= 4)); then
  _fleetsh_bind
fi
