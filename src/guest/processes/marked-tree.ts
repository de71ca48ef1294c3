import { withSoftLimit } from '../linux.js'
import { allPids, readProc, signalIfAlive } from './proc.js'
import type { ProcessTree } from './process-tree.js'

/**
 * A tree for a guest that has no cgroups. Its processes carry a number of their own in the limit on file locks, which
 * every child inherits and Linux has not enforced since 2.4.
 */
export class MarkedTree implements ProcessTree {
  static #next = 1_000_000
  readonly #mark = MarkedTree.#next++

  adopt<T>(spawn: () => T): T {
    return withSoftLimit('fileLocks', this.#mark, spawn)
  }

  /** All are stopped first, so that none can fork while the others die. */
  kill(): void {
    const marked = new RegExp(`^Max file locks +${this.#mark} `, 'm')
    const stopped = new Set<number>()
    for (let before = -1; stopped.size > before; ) {
      before = stopped.size
      for (const pid of allPids()) {
        if (stopped.has(pid) || !marked.test(readProc(pid, 'limits'))) continue
        signalIfAlive(pid, 'SIGSTOP')
        stopped.add(pid)
      }
    }
    for (const pid of stopped) signalIfAlive(pid, 'SIGKILL')
  }

  [Symbol.dispose](): void {}
}
