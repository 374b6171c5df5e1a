# Completion for fleetsh. The candidates come from fleetsh itself.

function _fleetsh_complete
    set -l current (commandline -ct)
    set -l lines (command fleetsh complete-words -- (commandline -opc)[2..] "$current" 2>/dev/null)
    if string match -q ':paths*' -- $lines[1]
        __fish_complete_path "$current"
    else
        string join \n -- $lines
    end
end

complete -c fleetsh -f -a '(_fleetsh_complete)'
