# shellcheck shell=bash
# fleetsh at the bash prompt: eval "$(fleetsh init bash)"
#
# Enter and ← become macros: a function looks at the line, and then the key does its usual work.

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
  [[ -n $READLINE_LINE ]] || command fleetsh agents 0<&1
}

# A key that the user has bound to something else stays theirs. A macro on Enter runs after the quoting.
_fleetsh_bind() {
  local keymap enter left key macro
  while read -r keymap && read -r enter && read -r left; do
    while read -r key macro && [[ $key != end ]]; do
      if [[ $key == '"\C-'[mj]'":' && $macro != *'\C-x\C-_e'* ]]; then
        bind -m "$keymap" "$key"' "\C-x\C-_e'"${macro#\"}"
      fi
    done
    bind -m "$keymap" -x '"\C-x\C-_e": _fleetsh_on_enter'
    bind -m "$keymap" -x '"\C-x\C-_l": _fleetsh_on_left'
    bind -m "$keymap" '"\C-x\C-_a": accept-line' '"\C-x\C-_b": backward-char'
    left=${left//\"\\M-/\"\\e}
    for key in '"\C-m"' '"\C-j"'; do
      [[ $enter != *"$key"* ]] || bind -m "$keymap" "$key"': "\C-x\C-_e\C-x\C-_a"'
    done
    for key in '"\e[D"' '"\eOD"'; do
      [[ $left != *"$key"* ]] || bind -m "$keymap" "$key"': "\C-x\C-_l\C-x\C-_b"'
    done
  done
}

if [[ $- == *i* ]] && ((BASH_VERSINFO[0] >= 4)); then
  _fleetsh_bind <<<"$(for keymap in emacs vi-insert vi-command; do
    echo "$keymap"
    bind -m "$keymap" -q accept-line
    bind -m "$keymap" -q backward-char
    bind -m "$keymap" -s
    echo end
  done)"
fi
