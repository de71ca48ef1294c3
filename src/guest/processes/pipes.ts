import { closeSync, fchownSync } from 'node:fs'
import { Socket } from 'node:net'
import type { OutputName } from '../../protocol/command-schemas.js'
import { HutchError } from '../../protocol/errors.js'
import { pipe } from '../linux.js'
import type { Account } from '../users.js'
import { Outlet, type Sink } from './outlet.js'
import type { Wiring } from './process.js'

export type OnOutput = (name: OutputName, bytes: Buffer) => void | Promise<void>

/** A command's descriptors, each on a pipe. They are numbered in the order in which they are added. */
export class Pipes implements Wiring {
  readonly fds: Wiring['fds'] = []
  readonly #inlets: Socket[] = []
  readonly #outlets: Outlet[] = []

  constructor(private readonly owner: Account) {}

  /** stdin, stdout and stderr. */
  static standard(owner: Account, { stdin }: { stdin?: boolean | undefined }, onOutput: OnOutput): Pipes {
    const pipes = new Pipes(owner)
    if (stdin) pipes.addInput()
    else pipes.fds.push('ignore')
    for (const name of ['stdout', 'stderr'] as const) pipes.addOutput((bytes) => onOutput(name, bytes))
    return pipes
  }

  addInput(): Socket {
    const { read, write } = this.#pipe()
    // A command is free to exit without reading its input. Each write learns of that by itself.
    const inlet = new Socket({ fd: write, readable: false, writable: true }).on('error', () => {})
    this.fds.push(read)
    this.#inlets.push(inlet)
    return inlet
  }

  addOutput(sink: Sink): void {
    const { read, write } = this.#pipe()
    this.fds.push(write)
    this.#outlets.push(new Outlet(new Socket({ fd: read, readable: true, writable: false }), read, sink))
  }

  release(): void {
    for (const fd of this.fds) if (fd !== 'ignore') closeSync(fd)
  }

  write(bytes: Buffer): Promise<void> {
    const [stdin] = this.#inlets
    if (!stdin || this.fds[0] === 'ignore') return Promise.reject(inputClosed())
    return new Promise((resolve, reject) => stdin.write(bytes, (error) => (error ? reject(inputClosed()) : resolve())))
  }

  async endInput(): Promise<void> {
    this.#inlets[0]?.end()
  }

  /** Delivers what stdout and stderr have been given so far. */
  async flush(): Promise<void> {
    await Promise.all(this.#outlets.slice(0, 2).map((outlet) => outlet.flush()))
  }

  async finish(): Promise<void> {
    for (const inlet of this.#inlets) inlet.destroy()
    await Promise.all(this.#outlets.map((outlet) => outlet.finish()))
  }

  /** It belongs to the command's user, who could not open /dev/stdout otherwise. */
  #pipe(): { read: number; write: number } {
    const ends = pipe()
    fchownSync(ends.read, this.owner.uid, this.owner.gid)
    return ends
  }
}

export const inputClosed = (): HutchError =>
  new HutchError('conflict', "The command's input is closed.", 'It has exited, or its input was ended.')
