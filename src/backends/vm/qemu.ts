import { closeSync, openSync } from 'node:fs'
import type { Duplex } from 'node:stream'
import type { Supervised, Supervisor } from '../supervisor.js'
import { commandLine, FDS, type Launch } from './command-line.js'
import { confined } from './confinement.js'
import { Monitor } from './monitor.js'

/** How QEMU is run on this host. */
export interface Runner {
  supervisor: Supervisor
  confine: boolean
}

export interface QemuOptions extends Launch, Runner {
  /** One more folder that QEMU may write to. */
  scratch?: string
  /** Called once saved state has been loaded, before the guest can change anything. */
  beforeRunning?(): void
}

/** One QEMU process. */
export class Qemu {
  readonly process: Supervised
  readonly transport: Duplex
  readonly monitor: Monitor

  /** Resolves when the guest runs and its agent holds the channel open. */
  static async start(options: QemuOptions, timeoutMs: number, signal: AbortSignal): Promise<Qemu> {
    const qemu = new Qemu(options)
    const { monitor } = qemu
    const run = async (): Promise<void> => {
      if (options.memory.kind === 'restored') {
        await monitor.migrate('migrate-incoming', `fd:${FDS.state}`)
        options.beforeRunning?.()
        return void (await monitor.execute('cont'))
      }
      // What the host writes before the guest has opened the port may be lost.
      const opened = monitor.event('VSERPORT_CHANGE', ({ open }) => open === true)
      await Promise.all([monitor.execute('cont'), opened])
    }
    await qemu.process.expect('The guest did not start', run(), timeoutMs, signal)
    return qemu
  }

  private constructor(options: QemuOptions) {
    const { hardware, memory, supervisor, confine, scratch } = options
    const line = commandLine(options)
    if (scratch) line.writable.push(scratch)
    const files = memory.kind === 'restored' ? [openSync(memory.state, 'r'), memory.sealedFd ?? []].flat() : []
    this.process = supervisor.spawn(confine ? confined(options, line) : [hardware.qemu.path, ...line.args], files)
    files.slice(0, 1).forEach(closeSync)
    this.transport = this.process.socket(FDS.channel)
    this.monitor = new Monitor(this.process.socket(FDS.monitor))
  }

  stop(): Promise<void> {
    return this.process.stop()
  }
}
