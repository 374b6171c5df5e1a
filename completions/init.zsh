# fleetsh at the zsh prompt: eval "$(fleetsh init zsh)"

# The line is quoted after it is accepted and before zsh parses it, so no key is rebound for this.
_fleetsh_quote_line() {
  emulate -L zsh
  local -a words=(${=BUFFER})
  if [[ $CONTEXT == start && ${(L)words[1]} == /(goal|loop|bg|agents|remind|watch) ]]; then
    _fleetsh_typed=$BUFFER
    BUFFER="fleetsh -- ${(qq)BUFFER}"
  fi
}

# Quoting comes first, so that no other widget's failure can leave a line unquoted. A widget that
# this replaced may call it in turn, and then the one from before that is next.
_fleetsh_on_finish() {
  local -i _fleetsh_depth=$((${_fleetsh_depth-0} + 1))
  _fleetsh_quote_line
  local earlier=${_fleetsh_finishers[@]:$((_fleetsh_depth - 1)):1}
  [[ -z $earlier ]] || zle "$earlier" -- "$@"
}

# This runs before each prompt, since the widget may have been defined again since the last.
_fleetsh_take_finish() {
  emulate -L zsh
  local earlier=${widgets[zle-line-finish]-}
  [[ $earlier != user:_fleetsh_on_finish ]] || return 0
  if [[ -n $earlier ]]; then
    zle -A zle-line-finish "_fleetsh_$earlier"
    _fleetsh_finishers=("_fleetsh_$earlier" $_fleetsh_finishers)
  fi
  zle -N zle-line-finish _fleetsh_on_finish
}

# History gets the line as it was typed.
_fleetsh_on_history() {
  [[ -z ${_fleetsh_typed-} ]]
}

_fleetsh_on_prompt() {
  [[ -z ${_fleetsh_typed-} ]] || print -sr -- "$_fleetsh_typed"
  _fleetsh_typed=
  _fleetsh_take_finish
}

_fleetsh_on_left() {
  if [[ -n $BUFFER || $CONTEXT != start ]]; then
    zle "${_fleetsh_left[$WIDGET$KEYS]:-backward-char}"
  else
    zle -I
    command fleetsh agents 0<&1
  fi
}

if [[ -o interactive ]]; then
  zmodload zsh/zle zsh/zleparameter
  typeset -gaU zshaddhistory_functions precmd_functions _fleetsh_finishers
  zshaddhistory_functions+=(_fleetsh_on_history)
  precmd_functions+=(_fleetsh_on_prompt)
  _fleetsh_take_finish
  typeset -gA _fleetsh_left
  () {
    emulate -L zsh
    local keymap key before
    local -a keymaps=(emacs viins vicmd) keys=($'\e[D' $'\eOD')
    local -a bound=(${(f)"$(for keymap in $keymaps; for key in $keys; bindkey -M $keymap -- $key)"})
    for keymap in $keymaps; do
      zle -N _fleetsh_left_$keymap _fleetsh_on_left
      for key in $keys; do
        before=${bound[1]##* }
        shift bound
        # A key that types a string has no widget to fall back on, and is left alone.
        if [[ $before != (_fleetsh_left_*|*\") ]]; then
          _fleetsh_left[_fleetsh_left_$keymap$key]=${before/undefined-key/backward-char}
          bindkey -M $keymap -- $key _fleetsh_left_$keymap
        fi
      done
    done
  }
fi
