// From a new user namespace to the agent: a script mounts the overlay, and bubblewrap builds the rest around it.
import { HARNESS, USER_ID } from '../../protocol/workspace.js'
import { BUBBLEWRAP, requireProgram } from '../../templates/programs.js'
import type { Argv } from '../supervisor.js'
import { guestRootArgv } from './guest-root.js'
import { hasUsers, type IdMap } from './ids.js'

export interface Launch {
  id: string
  ids: IdMap
  /** Unpacked trees. */
  runtime: string
  template: string
  harness: string | undefined
  /** Holds the overlay's upper layer, and the seccomp filter. */
  disk: string
  source: string
}

export const FILTER_FILE = 'filter.bpf'

/** Every host has this folder, and nothing here reads it. In the script's own namespace it holds the mounts. */
const STAGE = '/sys'

// The upper layer has real folders where bubblewrap mounts, so that no template can put a symlink in its way.
// The network is made here and not by bubblewrap, so that an agent that is not root may listen on ports 53 and 443.
const SCRIPT = `fd=/proc/self/fd
bind='mount -n --no-canonicalize --bind'
mkdir -p $fd/7/work $fd/7/upper/dev $fd/7/upper/proc $fd/7/upper/run
mount -n -t tmpfs stage ${STAGE}
cd ${STAGE}; mkdir runtime root harness; : > source
$bind $fd/5/root runtime
$bind $fd/8 source
[ ! -d $fd/9/root ] || $bind $fd/9/root harness
mount -n -t overlay -o userxattr,lowerdir=$fd/6/root,upperdir=$fd/7/upper,workdir=$fd/7/work root root
runtime/usr/bin/busybox ip link set lo up
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start || true
exec 4<$fd/7/${FILTER_FILE} 5<&- 6<&- 7<&- 8<&- 9<&-
exec "$@"`

/** What root needs to own files and processes. Nothing here lets it mount, or touch the network or a device. */
const ROOT_CAPABILITIES = ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'SETGID', 'SETUID', 'NET_BIND_SERVICE']

/** The agent starts with the runtime as its root, as in a VM, and finds the sandbox's own root at /mnt. */
export function launchArgv({ id, ids, runtime, template, harness, disk, source }: Launch): Argv {
  const capabilities = ['SYS_CHROOT', ...(hasUsers(ids) ? ROOT_CAPABILITIES : [])]
  const args = [
    requireProgram(BUBBLEWRAP),
    ...['--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try', '--hostname', id],
    ...(hasUsers(ids) ? [] : ['--unshare-user', '--uid', `${USER_ID}`, '--gid', `${USER_ID}`]),
    ...['--die-with-parent', '--new-session', '--clearenv', '--seccomp', '4'],
    ...['--cap-drop', 'ALL', ...capabilities.flatMap((name) => ['--cap-add', `CAP_${name}`])],
    ...['--ro-bind', `${STAGE}/runtime`, '/', '--proc', '/proc', '--dev', '/dev'],
    ...['--bind', `${STAGE}/root`, '/mnt', '--proc', '/mnt/proc', '--dev', '/mnt/dev', '--tmpfs', '/mnt/run'],
    ...['--ro-bind', `${STAGE}/runtime`, '/mnt/run/hutch', '--ro-bind', `${STAGE}/source`, '/mnt/run/source'],
    ...(harness ? ['--ro-bind', `${STAGE}/harness`, `/mnt${HARNESS}`] : []),
    ...['--chdir', '/', '/usr/bin/node', '--max-semi-space-size=4', '/agent/agent.mjs', 'namespace'],
  ]
  return guestRootArgv({
    ids,
    paths: [runtime, template, disk, source, ...(harness ? [harness] : [])],
    source: SCRIPT,
    args,
    hasNetwork: true,
  })
}
