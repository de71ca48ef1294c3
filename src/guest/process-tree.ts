import { mkdirSync, rmdirSync, writeFileSync } from 'node:fs'

const CGROUPS = '/sys/fs/cgroup'

/** A command and all that it starts, held in a cgroup, which neither `setsid` nor a double fork leaves. */
export class ProcessTree {
  static #count = 0
  static readonly #released = new Set<string>()
  readonly #folder = `${CGROUPS}/command-${ProcessTree.#count++}`

  /** Runs `spawn` with the agent inside the cgroup, so that the child is born there and cannot fork outside it. */
  adopt<T>(spawn: () => T): T {
    mkdirSync(this.#folder)
    writeFileSync(`${this.#folder}/cgroup.procs`, '0')
    // The agent is exempt from the out-of-memory killer. Its children must not inherit that.
    writeFileSync('/proc/self/oom_score_adj', '0')
    try {
      return spawn()
    } finally {
      writeFileSync('/proc/self/oom_score_adj', '-1000')
      writeFileSync(`${CGROUPS}/cgroup.procs`, '0')
    }
  }

  kill(): void {
    writeFileSync(`${this.#folder}/cgroup.kill`, '1')
  }

  /** Lets what still runs live on. Its cgroup is removed at a later release, once it is empty. */
  [Symbol.dispose](): void {
    ProcessTree.#released.add(this.#folder)
    for (const folder of ProcessTree.#released) {
      try {
        rmdirSync(folder)
        ProcessTree.#released.delete(folder)
      } catch {
        // Still has processes.
      }
    }
  }
}
