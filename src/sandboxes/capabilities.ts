import type { Backend, Limits } from '../backends/backend.js'
import { HutchError } from '../protocol/errors.js'
import type { BackendName, Capability } from '../protocol/sandbox-api.js'

const NO_CGROUP = 'Leave it out, give the daemon a cgroup of its own (see docs/backends.md), or use the vm backend.'

const MISSING: Record<Capability, [cannot: string, hint: string]> = {
  users: ['has no user but "user" on this host', 'Give yourself subordinate ids, or use the vm backend.'],
  sudo: ['has no sudo', 'Run the command with the user "root", or use the vm backend.'],
  cpuLimit: ['cannot enforce cpus on this host', NO_CGROUP],
  memoryLimit: ['cannot enforce memoryMiB on this host', NO_CGROUP],
  saveMemory: ['cannot save memory', 'Use the vm backend on Linux.'],
  diskLimit: ['cannot enforce diskMiB', 'Leave it out, or use the vm backend.'],
}

export function requireCapability(name: BackendName, backend: Backend, capability: Capability): void {
  if (backend.capabilities().includes(capability)) return
  const [cannot, hint] = MISSING[capability]
  throw new HutchError('unsupported', `The ${name} backend ${cannot}: it lacks the capability "${capability}".`, hint)
}

/** A limit that was asked for must be enforced. A default one applies where it can be. */
export function chooseLimits(name: BackendName, backend: Backend, asked: Partial<Limits>, defaults: Limits): Limits {
  const choose = (limit: keyof Limits, capability: Capability): number | null => {
    if (asked[limit] !== undefined) requireCapability(name, backend, capability)
    return backend.capabilities().includes(capability) ? (asked[limit] ?? defaults[limit]) : null
  }
  return {
    cpus: choose('cpus', 'cpuLimit'),
    memoryMiB: choose('memoryMiB', 'memoryLimit'),
    diskMiB: choose('diskMiB', 'diskLimit'),
  }
}
