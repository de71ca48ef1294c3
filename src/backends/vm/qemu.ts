import { type ChildProcess, spawn } from 'node:child_process'
import { closeSync, openSync } from 'node:fs'
import type { Duplex } from 'node:stream'
import { deadline, deferred, until } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { Excerpt } from '../../protocol/excerpt.js'
import { plain } from '../../protocol/plain-text.js'
import type { Machine } from '../backend.js'
import { commandLine, FDS, type Launch } from './command-line.js'
import { confined, unconfined } from './confinement.js'
import { Monitor } from './monitor.js'

export interface QemuOptions extends Launch {
  confine: boolean
  /** One more folder that QEMU may write to. */
  scratch?: string
}

/** One QEMU process. */
export class Qemu implements Machine {
  readonly transport: Duplex
  readonly monitor: Monitor
  readonly #child: ChildProcess
  readonly #log = new Excerpt(4096)
  readonly #exited = deferred()

  /** Resolves when the guest runs and its agent holds the channel open. */
  static async start(options: QemuOptions, timeoutMs: number, signal: AbortSignal): Promise<Qemu> {
    const qemu = new Qemu(options)
    const { monitor } = qemu
    const run = async (): Promise<void> => {
      if (options.memory.kind === 'restored') {
        await monitor.migrate('migrate-incoming', `fd:${FDS.state}`)
        return monitor.execute('cont')
      }
      // What the host writes before the guest has opened the port may be lost.
      const opened = monitor.event('VSERPORT_CHANGE', ({ open }) => open === true)
      await Promise.all([monitor.execute('cont'), opened])
    }
    await qemu.expect('The guest did not start', run(), timeoutMs, signal)
    return qemu
  }

  private constructor(options: QemuOptions) {
    const { hardware, memory, confine, scratch } = options
    const line = commandLine(options)
    if (scratch) line.writable.push(scratch)
    const [program, ...args] = (confine ? confined : unconfined)(hardware, line)
    const state = memory.kind === 'restored' ? [openSync(memory.state, 'r')] : []
    this.#child = spawn(program, args, { env: {}, stdio: ['pipe', 'pipe', 'pipe', 'pipe', 'pipe', ...state] })
    state.forEach(closeSync)

    const { stdout, stderr, stdio } = this.#child
    for (const output of [stdout, stderr]) output?.on('data', (bytes: Buffer) => this.#log.push(bytes))
    this.#child.on('error', (error) => this.#log.push(Buffer.from(error.message)))
    // The child may be bubblewrap, which goes first. QEMU has gone when its stderr closes.
    stderr?.on('close', () => this.#exited.resolve())
    this.transport = (stdio[FDS.channel] as Duplex).on('error', () => {})
    this.monitor = new Monitor(stdio[FDS.monitor] as Duplex)
  }

  /** Waits for `step`. If that fails, takes too long or QEMU exits, QEMU is stopped and the error has its output. */
  async expect(failure: string, step: Promise<unknown>, timeoutMs: number, signal: AbortSignal): Promise<void> {
    const failed = (why: string): HutchError => new HutchError('boot_failed', why, 'Run "hutch doctor --probe".')
    using limit = deadline(timeoutMs, failed(`${failure} within ${timeoutMs / 1000} s.`), signal)
    const exit = this.#exited.promise.then(() => Promise.reject(failed(`${failure}: QEMU exited.`)))
    try {
      await until(Promise.race([step, exit]), limit.signal)
    } catch (thrown) {
      await this.stop()
      const error = HutchError.from(thrown)
      throw signal.aborted ? error : failed(`${error.message}\n${plain(this.#log.toString())}`.trim())
    }
  }

  async stop(): Promise<void> {
    this.#child.kill('SIGKILL')
    await this.#exited.promise
    for (const stream of this.#child.stdio) stream?.destroy()
  }
}
