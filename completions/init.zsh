# fleetsh at the zsh prompt: eval "$(fleetsh init zsh)"

# The line is quoted after it is accepted and before zsh parses it, so no key is rebound for this.
_fleetsh_on_line() {
  emulate -L zsh
  local -a words=(${=BUFFER})
  if [[ $CONTEXT == start && ${(L)words[1]} == /(goal|loop|bg|agents|remind|watch) ]]; then
    _fleetsh_typed=$BUFFER
    BUFFER="fleetsh -- ${(qq)BUFFER}"
  fi
  return 0
}

# History gets the line as it was typed.
_fleetsh_on_history() {
  [[ -z ${_fleetsh_typed-} ]]
}

_fleetsh_on_prompt() {
  [[ -z ${_fleetsh_typed-} ]] || print -sr -- "$_fleetsh_typed"
  _fleetsh_typed=
}

_fleetsh_on_left() {
  if [[ -n $BUFFER || $CONTEXT != start ]]; then
    zle "${_fleetsh_left[$KEYS]:-backward-char}"
  else
    zle -I
    command fleetsh agents <"$TTY"
  fi
}

if [[ -o interactive ]]; then
  autoload -Uz add-zle-hook-widget
  zmodload zsh/zle
  add-zle-hook-widget line-finish _fleetsh_on_line
  typeset -gaU zshaddhistory_functions precmd_functions
  zshaddhistory_functions+=(_fleetsh_on_history)
  precmd_functions+=(_fleetsh_on_prompt)
  zle -N _fleetsh_on_left
  typeset -gA _fleetsh_left
  () {
    local key before
    for key in $'\e[D' $'\eOD'; do
      before=${"$(bindkey -- "$key")"##* }
      # A key that types a string has no widget to fall back on, and is left alone.
      if [[ $before != (_fleetsh_on_left|*\") ]]; then
        _fleetsh_left[$key]=${before/undefined-key/backward-char}
        bindkey -- "$key" _fleetsh_on_left
      fi
    done
  }
fi
