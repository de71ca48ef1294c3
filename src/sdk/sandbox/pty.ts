import type { TerminalSize } from '../../protocol/command-schemas.js'
import type { CommandHandle } from './command-handle.js'
import { type CommandOptions, Commands, startCommand } from './commands.js'
import type { Link } from './link.js'

export interface PtyOptions
  extends Partial<TerminalSize>,
    Pick<CommandOptions, 'cwd' | 'envs' | 'user' | 'timeoutMs' | 'signal'> {
  /** Default: a login shell. */
  command?: string
  /** Gets all that the terminal shows, control sequences included. */
  onData?(bytes: Uint8Array): unknown
}

/** The terminals of a sandbox. One is a command like any other, whose `stdin` is its keyboard and `stdout` its screen. */
export class Pty {
  readonly #link: Link

  /** @internal */
  constructor(link: Link) {
    this.#link = link
  }

  /** Opens a terminal, of 80 by 24 unless told otherwise. It stays open when this program exits. */
  create({ cols = 80, rows = 24, command, onData, ...options }: PtyOptions = {}): Promise<CommandHandle<'bytes'>> {
    const request = { command, timeoutMs: 0, terminal: { cols, rows }, background: true }
    return startCommand(this.#link, request, { ...options, encoding: 'bytes', onStdout: onData })
  }

  connect(
    pid: number,
    { onData, signal }: Pick<PtyOptions, 'onData' | 'signal'> = {},
  ): Promise<CommandHandle<'bytes'>> {
    return new Commands(this.#link).connect(pid, { encoding: 'bytes', onStdout: onData, signal })
  }
}
