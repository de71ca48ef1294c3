// The filter on a guest's system calls, as classic BPF. It takes away the parts of the kernel that are most often
// attacked and that no ordinary program needs.
import type { Architecture } from '../../templates/architecture.js'

type Instruction = [code: number, ifTrue: number, ifFalse: number, operand: number]

/** Each call's number on x86-64 and on arm64, where it has one. */
type Numbers = [x86_64: number, aarch64: number | null]

export const DENIED_CALLS: Record<string, Numbers> = {
  // Mounts and namespaces
  mount: [165, 40],
  umount2: [166, 39],
  pivot_root: [155, 41],
  open_tree: [428, 428],
  move_mount: [429, 429],
  fsopen: [430, 430],
  fsconfig: [431, 431],
  fsmount: [432, 432],
  fspick: [433, 433],
  mount_setattr: [442, 442],
  open_tree_attr: [467, 467],
  unshare: [272, 97],
  setns: [308, 268],
  open_by_handle_at: [304, 265],
  // What namespaces do not divide
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],
  syslog: [103, 116],
  acct: [163, 89],
  quotactl: [179, 60],
  quotactl_fd: [443, 443],
  swapon: [167, 224],
  swapoff: [168, 225],
  reboot: [169, 142],
  init_module: [175, 105],
  finit_module: [313, 273],
  delete_module: [176, 106],
  kexec_load: [246, 104],
  kexec_file_load: [320, 294],
  // Large surfaces
  bpf: [321, 280],
  perf_event_open: [298, 241],
  userfaultfd: [323, 282],
  io_uring_setup: [425, 425],
  io_uring_enter: [426, 426],
  io_uring_register: [427, 427],
  modify_ldt: [154, null],
  iopl: [172, null],
  ioperm: [173, null],
}

const CLONE: Numbers = [56, 220]
const CLONE3: Numbers = [435, 435]
const SOCKET: Numbers = [41, 198]
const AUDIT_ARCH: Numbers = [0xc000003e, 0xc00000b7]

const CLONE_NEW_ANYTHING = 0x7e020000
const X32_CALLS = 0x40000000

/** Unix, IPv4, IPv6 and netlink. Some others, vsock above all, would reach past the network namespace. */
const SOCKET_FAMILIES = [1, 2, 10, 16]

const [EPERM, ENOSYS, EAFNOSUPPORT] = [1, 38, 97]

/** Offsets in `struct seccomp_data`. */
const FIELDS = { call: 0, architecture: 4, firstArgument: 16 }
const TESTS = { equals: 0x15, atLeast: 0x35, hasBitOf: 0x45 }

const load = (field: keyof typeof FIELDS): Instruction => [0x20, 0, 0, FIELDS[field]]
const fail = (errno: number): Instruction => [0x06, 0, 0, 0x00050000 | errno]
const ALLOW: Instruction = [0x06, 0, 0, 0x7fff0000]

/** `body` must end in a verdict. */
const when = (test: keyof typeof TESTS, operand: number | null, ...body: Instruction[]): Instruction[] =>
  operand === null ? [] : [[TESTS[test], 0, body.length, operand], ...body]

export function seccompFilter({ cpu }: Pick<Architecture, 'cpu'>): Buffer {
  const here = (numbers: Numbers): number | null => numbers[cpu === 'x86_64' ? 0 : 1]
  const native = [
    load('call'),
    ...when('atLeast', X32_CALLS, fail(ENOSYS)),
    ...Object.values(DENIED_CALLS).flatMap((call) => when('equals', here(call), fail(EPERM))),
    // Its flags are behind a pointer, out of a filter's sight. libc then falls back to clone.
    ...when('equals', here(CLONE3), fail(ENOSYS)),
    ...when('equals', here(CLONE), load('firstArgument'), ...when('hasBitOf', CLONE_NEW_ANYTHING, fail(EPERM)), ALLOW),
    ...when(
      'equals',
      here(SOCKET),
      load('firstArgument'),
      ...SOCKET_FAMILIES.flatMap((family) => when('equals', family, ALLOW)),
      fail(EAFNOSUPPORT),
    ),
    ALLOW,
  ]
  return Buffer.concat([load('architecture'), ...when('equals', here(AUDIT_ARCH), ...native), fail(ENOSYS)].map(encode))
}

function encode([code, ifTrue, ifFalse, operand]: Instruction): Buffer {
  const bytes = Buffer.alloc(8)
  bytes.writeUInt16LE(code, 0)
  bytes.writeUInt8(ifTrue, 2)
  bytes.writeUInt8(ifFalse, 3)
  bytes.writeUInt32LE(operand, 4)
  return bytes
}
