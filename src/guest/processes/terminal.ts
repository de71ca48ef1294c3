import { closeSync, constants, fchownSync, openSync, writeSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { ReadStream } from 'node:tty'
import type { TerminalSize } from '../../protocol/command-schemas.js'
import { setTerminalSize, setTerminalUtf8, unlockTerminal, withoutBlocking } from '../linux.js'
import type { Account } from '../users.js'
import { Outlet, type Sink } from './outlet.js'
import { inputClosed } from './pipes.js'
import type { Wiring } from './process.js'
import { type Argv, busybox } from './programs.js'

const { O_RDWR, O_NOCTTY, O_NONBLOCK } = constants

/** Ctrl-D twice, since after half a line the first only sends that. */
const END_OF_INPUT = Buffer.of(4, 4)

/** A pseudo-terminal. */
export class Terminal implements Wiring {
  readonly fds: [number, number, number]
  readonly #master = openSync('/dev/ptmx', O_RDWR | O_NOCTTY | O_NONBLOCK)
  readonly #path = unlockTerminal(this.#master)
  readonly #stream = new ReadStream(this.#master)
  readonly #outlet: Outlet

  constructor(owner: Account, size: TerminalSize, sink: Sink) {
    const slave = openSync(this.#path, O_RDWR | O_NOCTTY)
    fchownSync(slave, owner.uid, owner.gid)
    this.fds = [slave, slave, slave]
    setTerminalUtf8(slave)
    this.resize(size)
    this.#outlet = new Outlet(this.#stream, this.#master, sink)
  }

  /** A new session gets the first terminal that it opens as its own. Job control and Ctrl-C depend on that. */
  controlling(argv: Argv): Argv {
    return busybox('sh', '-c', 'exec "$@" <>"$0"', this.#path, ...argv)
  }

  resize(size: TerminalSize): void {
    setTerminalSize(this.#master, size)
  }

  /** The command's end stays open here until `finish`. A hang-up would make Node drop output that is still unread. */
  release(): void {}

  async write(bytes: Buffer): Promise<void> {
    for (let at = 0; at < bytes.length; ) {
      if (this.#stream.destroyed) throw inputClosed()
      const count = withoutBlocking(() => writeSync(this.#master, bytes, at))
      if (count === 0) await sleep(5)
      at += count
    }
  }

  endInput(): Promise<void> {
    return this.write(END_OF_INPUT)
  }

  async finish(): Promise<void> {
    await this.#outlet.finish()
    this.#stream.destroy()
    closeSync(this.fds[0])
  }
}
