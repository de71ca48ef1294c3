// A vitest pool whose workers run on Node 24, which `npm test` fetches if the machine's own is older.
import { fileURLToPath } from 'node:url'
import { ForksPoolWorker } from 'vitest/node'

const own = process.execPath
const fetched = fileURLToPath(new URL('../../node_modules/.cache/conda/bin/node', import.meta.url))
export const NEWER_NODE = Number.parseInt(process.versions.node, 10) >= 24 ? own : fetched

class Worker extends ForksPoolWorker {
  /** It forks before it first waits, and has no option for the program. */
  override start(): Promise<void> {
    process.execPath = NEWER_NODE
    const started = super.start()
    process.execPath = own
    return started
  }
}

export const newerNode = {
  name: 'newer-node',
  createPoolWorker: (options) => new Worker({ ...options, env: { ...options.env, VITEST_NODE: own } }),
}
