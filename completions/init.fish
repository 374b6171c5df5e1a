# fleetsh at the fish prompt: fleetsh init fish | source

# The line is quoted before fish parses it, so nothing in it is expanded or run.
function _fleetsh_on_enter
    set -l line (commandline | string collect)
    if string match -qir '^\s*/(goal|loop|bg|agents|remind|watch)(\s|$)' -- $line
        commandline -r -- "fleetsh -- '"(string replace -ar "([\\\\'])" '\\\\$1' -- $line | string collect)"'"
    end
    commandline -f execute
end

function _fleetsh_on_left
    set -l line (commandline)
    if test -z "$line"
        command fleetsh agents 0<&1
        commandline -f repaint
    else
        commandline -f backward-char
    end
end

# A key that the user has bound stays theirs.
function _fleetsh_bind --argument-names function
    for key in $argv[2..]
        for mode in default insert
            bind --user -M $mode $key &>/dev/null; or bind -M $mode $key $function
        end
    end
end

if status is-interactive
    if string match -q '3.*' $version
        _fleetsh_bind _fleetsh_on_enter \r \n
        _fleetsh_bind _fleetsh_on_left \e\[D \eOD
    else
        _fleetsh_bind _fleetsh_on_enter enter ctrl-j
        _fleetsh_bind _fleetsh_on_left left
    end
end
