import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { Cgroups } from '../../src/backends/namespace/cgroups.js'
import { firstOfRange } from '../../src/backends/namespace/ids.js'
import { DENIED_CALLS, seccompFilter } from '../../src/backends/namespace/seccomp.js'
import { folderWith } from '../support/folders.js'

describe.each([
  { cpu: 'x86_64', column: 0, architecture: 0xc000003e, read: 0, clone: 56, socket: 41 },
  { cpu: 'aarch64', column: 1, architecture: 0xc00000b7, read: 63, clone: 220, socket: 198 },
])('the seccomp filter for $cpu', ({ cpu, column, architecture, read, clone, socket }) => {
  const program = seccompFilter({ cpu })

  /** Runs it as the kernel would. Gives the errno, or 0 for a call that is allowed. */
  function errnoOf(call: number, argument = 0, madeAs = architecture): number {
    let value = 0
    for (let at = 0; ; at += 8) {
      const [code, operand] = [program.readUInt16LE(at), program.readUInt32LE(at + 4)]
      if (code === 0x06) return operand & 0xffff
      if (code === 0x20) value = { 0: call, 4: madeAs, 16: argument }[operand]
      else at += 8 * program[at + ({ 21: value === operand, 53: value >= operand, 69: value & operand }[code] ? 2 : 3)]
    }
  }

  test('allows ordinary calls, and denies those that it lists', () => {
    const denied = Object.values(DENIED_CALLS).flatMap((numbers) => numbers[column] ?? [])
    expect([errnoOf(read), new Set(denied.map((call) => errnoOf(call)))]).toEqual([0, new Set([1])])
  })

  test('allows threads and no namespaces', () => {
    expect([errnoOf(clone, 0x3d0f00), errnoOf(clone, 0x10000000), errnoOf(435)]).toEqual([0, 1, 38])
  })

  test('allows no socket that leaves the network namespace', () => {
    const [UNIX, INET, PACKET, VSOCK] = [1, 2, 17, 40]
    expect([UNIX, INET, PACKET, VSOCK].map((family) => errnoOf(socket, family))).toEqual([0, 0, 97, 97])
  })

  test('cannot be passed under another calling convention', () => {
    expect([errnoOf(read, 0, 0x40000003), errnoOf(0x40000000 + socket, 40)]).toEqual([38, 38])
  })
})

test.each([
  ['bob:1:65536\r\n ann : 100000 : 65536 \r\n', 100_000],
  ['ann:100000:10\n1000:200000:70000', 200_000],
  ['ann:0:65536\n#ann:5:65536\nanne:7:65536', undefined],
])('the subordinate ids in %j start at %s', (text, first) => {
  expect(firstOfRange(text, ['ann', '1000'])).toBe(first)
})

test('with cgroups of version 2, a sandbox goes under the nearest one that hands controllers down', () => {
  const cgroup = (path: string, enabled: string) => ({
    [`${path}/cgroup.procs`]: '',
    [`${path}/cgroup.subtree_control`]: enabled,
  })
  const root = folderWith({
    'cgroup.controllers': '',
    ...cgroup('.', 'cpu memory pids\n'),
    ...cgroup('app.slice', 'memory pids\n'),
    ...cgroup('app.slice/own.scope', '\n'),
  })
  const cgroups = new Cgroups(root, '0::/app.slice/own.scope\n')
  cgroups.confine('id', 77, { cpus: null, memoryMiB: 256 })
  const written = ['memory.max', 'pids.max', 'cgroup.procs'].map((name) =>
    readFileSync(join(root, 'app.slice/hutch-id', name), 'utf8'),
  )
  expect([cgroups.has('cpu'), written]).toEqual([false, ['268435456', '4096', '77']])
  expect(new Cgroups(folderWith({ 'cgroup.controllers': '', ...cgroup('.', '') }), '0::/\n').has('memory')).toBe(false)
})
