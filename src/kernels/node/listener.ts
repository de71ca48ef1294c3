import { Socket } from 'node:net'
import { createInterface } from 'node:readline'
import { parentPort, workerData } from 'node:worker_threads'
import { RunningCell } from './running-cell.js'

const INTERRUPTS_FD = 4
const REQUESTS_FD = 5
/** Termination may cut any code short, Node's own included, so the main thread first gets time to answer. */
const PATIENCE_MS = 500

export type Order = { type: 'run'; id: number; code: string } | { type: 'interrupt'; id: number }

/** Passes on requests and interrupts. One thread reads both, so that a late interrupt does not hit the next cell. */
export function listen(): void {
  const running = new RunningCell(workerData as SharedArrayBuffer)
  const order = (message: Order) => parentPort?.postMessage(message)

  createInterface(reader(REQUESTS_FD))
    .on('line', (line) => {
      const { id, code } = JSON.parse(line) as { id: number; code: string }
      running.set(id)
      order({ type: 'run', id, code })
    })
    .on('close', () => process.exit())

  reader(INTERRUPTS_FD).on('data', async () => {
    const { id } = running
    if (!id) return
    order({ type: 'interrupt', id })
    running.wait(id, PATIENCE_MS)
    // While this thread holds the cell, the other writes no event that termination could tear.
    if (!running.take(id)) return
    await terminateExecution()
    running.set(id)
    order({ type: 'interrupt', id })
  })
}

function reader(fd: number): Socket {
  return new Socket({ fd, readable: true, writable: false })
}

/** Unwinds the main thread's stack, and leaves its heap and event loop as they are. */
async function terminateExecution(): Promise<void> {
  const { Session } = await import('node:inspector/promises')
  const session = new Session()
  session.connectToMainThread()
  await session.post('Runtime.terminateExecution')
  session.disconnect()
}
