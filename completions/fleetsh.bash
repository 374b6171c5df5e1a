# shellcheck shell=bash
# Completion for fleetsh. The candidates come from fleetsh itself.

_fleetsh_complete() {
  local word about words=() described=()
  while IFS=$'\t' read -r word about; do
    if [[ $word == :paths ]]; then
      ! type compopt >/dev/null 2>&1 || compopt -o default
      return
    fi
    words+=("$word")
    described+=("$word${about:+  ($about)}")
  done < <(command fleetsh complete-words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  # 63 is `?`: bash is only listing the candidates, so descriptions cannot end up in the line.
  if ((${#words[@]} > 1 && ${COMP_TYPE:-0} == 63)); then
    COMPREPLY=("${described[@]}")
  else
    COMPREPLY=("${words[@]}")
  fi
}

# bash 3.2 has no compopt, so there files are offered whenever nothing else is.
if type compopt >/dev/null 2>&1; then
  complete -F _fleetsh_complete fleetsh
else
  complete -o default -F _fleetsh_complete fleetsh
fi
