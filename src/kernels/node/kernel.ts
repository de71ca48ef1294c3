import { createRequire } from 'node:module'
import process from 'node:process'
import { setImmediate } from 'node:timers/promises'
import { Worker } from 'node:worker_threads'
import { installEntropy } from './entropy.js'
import { evaluate } from './evaluate.js'
import { errorOf, INTERRUPTED, type KernelEvent, resultOf, send, tracebackOf } from './events.js'
import type { Order } from './listener.js'
import { DirectOutput } from './output.js'
import { RunningCell } from './running-cell.js'

/** Runs the cells that the listener passes on, and ends each with at most one outcome and then `done`. */
export function serve(typescript: boolean): void {
  const running = new RunningCell()
  let count = 0

  async function run(id: number, code: string): Promise<void> {
    const source = { name: `<cell ${++count}>`, code, typescript }
    const outcome = await evaluate(source, () => running.id !== id)
      .then(resultOf)
      .catch(errorOf)
    // Node reports the cell's unhandled rejections in this turn of the loop.
    await setImmediate()
    finish(id, outcome)
  }

  function finish(id: number, outcome: KernelEvent | undefined): void {
    if (!running.take(id)) return
    if (outcome) send(outcome)
    send({ type: 'done', id })
  }

  prepareProcess()
  installEntropy()
  new Worker(__filename, { workerData: running.memory })
    .on('online', () => send({ type: 'ready' }))
    .on('message', (order: Order) => (order.type === 'run' ? run(order.id, order.code) : finish(order.id, INTERRUPTED)))
    .on('exit', (code) => process.exit(code))
}

function prepareProcess(): void {
  const stderr = new DirectOutput(2)
  Object.defineProperties(process, { stdout: { value: new DirectOutput(1) }, stderr: { value: stderr } })
  Object.assign(globalThis, { require: createRequire(`${process.cwd()}/`) })
  process.argv.length = 1

  const report = (thrown: unknown) => stderr.write(`Uncaught ${tracebackOf(thrown)}\n`)
  process.on('uncaughtException', report).on('unhandledRejection', report)
  // The signal is for child processes. The listener hears of the same interrupt on a pipe.
  process.on('SIGINT', () => {})
}
