# fleetsh at the fish prompt: fleetsh init fish | source

# The line is quoted before fish parses it, so nothing in it is expanded or run. The arguments are
# what the key was bound to before.
function _fleetsh_on_enter
    set -l line (commandline | string collect)
    if string match -qir '^\s*/(goal|loop|bg|agents|remind|watch)(\s|$)' -- $line
        commandline -r -- "fleetsh -- '"(string replace -ar "([\\\\'])" '\\\\$1' -- $line | string collect)"'"
    end
    for action in $argv
        if contains -- $action (bind --function-names)
            commandline -f $action
        else
            eval $action
        end
    end
end

# This runs before each prompt, since a theme may have bound the key since the last.
function _fleetsh_take_enter --on-event fish_prompt
    for key in $_fleetsh_enter_keys
        for mode in default insert
            set -l bound (bind --user -M $mode $key 2>/dev/null)
            string match -q '*_fleetsh_on_enter*' -- "$bound"; and continue
            set -l actions execute
            set -l flags
            if test -n "$bound"
                echo $bound | read --list --tokenize -l words
                argparse M= m= -- $words[2..]
                set actions $argv[2..]
                set -q _flag_m; and set flags -m $_flag_m
            end
            bind -M $mode $flags $key "_fleetsh_on_enter "(string escape -- $actions | string join ' ')
        end
    end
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
function _fleetsh_take_left
    for key in $argv
        for mode in default insert
            bind --user -M $mode $key &>/dev/null; or bind -M $mode $key _fleetsh_on_left
        end
    end
end

if status is-interactive
    if string match -q '3.*' $version
        set -g _fleetsh_enter_keys \r \n
        _fleetsh_take_left \e\[D \eOD
    else
        set -g _fleetsh_enter_keys enter ctrl-j
        _fleetsh_take_left left
    end
    _fleetsh_take_enter
end
