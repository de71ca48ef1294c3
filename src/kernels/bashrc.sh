# The bash kernel: the start-up file of an interactive shell, the only kind that can drop a command and live on.
# Each request is a command line that calls __hutch_begin and sources the cell. The next prompt reports its end.

# Interrupts move to fd 59, events to 61 and the cells' stderr to 62. Prompts and other chatter go nowhere.
exec 59<&4 61>&3 62>&2 2>/dev/null 3>&- 4<&-
set +o history +o histexpand +o monitor -o errtrace
unset HISTFILE MAILCHECK

__hutch_begin() {
  local stale
  while read -t 0 -u 59 && read -N 1 -u 59 stale; do :; done
  __hutch_cell=$1 __hutch_status=
  # The `:` gives bash a command at which to act on the new signal. It would drop it at the end of this trap.
  trap '{ __hutch_interrupt; :; } 2>/dev/null' INT
  # Bash forgets a SIGINT that the foreground program handles, so look at the pipe when a program ends.
  trap '{ ! read -t 0 -u 59 || __hutch_interrupt; } 2>/dev/null' CHLD
}

# Unwinds every loop and function of the cell, as an untrapped SIGINT does.
__hutch_interrupt() {
  __hutch_status=interrupted
  set +o errexit
  trap - INT CHLD
  kill -INT $$
}

__hutch_is_fatal() {
  [[ $BASHPID == "$$" && ($- == *e* || $__hutch_status == [0-9]*) ]] || return 1
  __hutch_status=$1
  set +o errexit
}

__hutch_end() {
  local status=${__hutch_status:-$?}
  # A SIGINT at the prompt would drop the part of a request that has been read.
  trap '' INT
  trap - CHLD
  set +o errexit
  [[ $__hutch_cell ]] || return 0
  case $status in
    0) ;;
    interrupted) __hutch_error Interrupted 'The cell was interrupted.' ;;
    *) __hutch_error ExitCode "$status" ;;
  esac
  __hutch_send '{"type":"done","id":%d}' "$__hutch_cell"
  __hutch_cell=
}

__hutch_error() {
  __hutch_send '{"type":"error","name":"%s","value":"%s","traceback":"%s: %s"}' "$1" "$2" "$1" "$2"
}

__hutch_send() {
  builtin printf "$1\n" "${@:2}" >&61
}

# Under `set -e` a failure ends the cell instead of the shell: each function returns in turn, and then the cell.
trap '{ ! __hutch_is_fatal $? || return $__hutch_status; } 2>/dev/null' ERR
# Not the first element, which a cell's `PROMPT_COMMAND=...` would replace.
PROMPT_COMMAND=([1]=__hutch_end)

__hutch_cell= __hutch_status=
__hutch_send '{"type":"ready"}'
