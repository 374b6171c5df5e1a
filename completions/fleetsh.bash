# shellcheck shell=bash
# Completion for fleetsh. The candidates come from fleetsh itself.

_fleetsh_complete() {
  local word about words=() described=()
  while IFS=$'\t' read -r word about; do
    if [[ $word == :paths ]]; then
      compopt -o default
      return
    fi
    words+=("$word")
    described+=("$word${about:+  ($about)}")
  done < <(command fleetsh complete-words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  # 63 is `?`: bash is only listing the candidates, so descriptions cannot end up in the line.
  if ((${#words[@]} > 1 && COMP_TYPE == 63)); then
    COMPREPLY=("${described[@]}")
  else
    COMPREPLY=("${words[@]}")
  fi
}

complete -F _fleetsh_complete fleetsh
