import type { CommandInfo, CommandRequest } from '../../protocol/command-schemas.js'
import { onAbort } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import type { Chunks } from '../client.js'
import { refuseUnknown, requireFunctions } from '../options.js'
import { CommandHandle, type CommandResult, type Listeners } from './command-handle.js'
import { type Content, chunksOf } from './content.js'
import type { Link } from './link.js'
import type { Encoding } from './output.js'

const DEFAULT_TIMEOUT_MS = 60_000

export interface OutputOptions<E extends Encoding = 'text'> extends Listeners<E> {
  /** Rejects with the code `cancelled`. It kills a command that this call started, and leaves one that it connected to. */
  signal?: AbortSignal
}

export interface CommandOptions<E extends Encoding = 'text'> extends OutputOptions<E> {
  /** After this, the command and all that it started are killed. 0 is never. Default: a minute for `run`, else 0. */
  timeoutMs?: number
  /** Default: the template's WORKDIR, else /home/user, or /workspace in a session. */
  cwd?: string
  envs?: Record<string, string>
  /** Default: the template's USER, else `user`. Any other is `root`, or a name or an id of the template's. */
  user?: string
  /** All of its input. Without this, `run` gives it none, and `start` leaves it open for the handle. */
  stdin?: Content
}

/** The commands of a sandbox. They are its owner's own, and so need no approval. */
export class Commands {
  readonly #link: Link

  /** @internal */
  constructor(link: Link) {
    this.#link = link
  }

  /**
   * Runs `command` in a shell and waits for that shell to exit. A non-zero exit is a result, not an error. If this
   * program exits first, the command is killed.
   */
  async run<E extends Encoding = 'text'>(command: string, options: CommandOptions<E> = {}): Promise<CommandResult<E>> {
    if ('background' in options) {
      throw new HutchError('invalid_argument', 'commands.run has no option "background".', 'Use commands.start.')
    }
    const request = { command: requireText(command), timeoutMs: DEFAULT_TIMEOUT_MS, stdin: options.stdin !== undefined }
    return (await startCommand(this.#link, request, options)).wait()
  }

  /** Starts `command` in a shell. It runs on when this program exits. */
  async start<E extends Encoding = 'text'>(
    command: string,
    options: CommandOptions<E> = {},
  ): Promise<CommandHandle<E>> {
    return startCommand(
      this.#link,
      { command: requireText(command), timeoutMs: 0, stdin: true, background: true },
      options,
    )
  }

  /** Follows a command or a terminal that any client started, from the last 512 KiB of its output on. */
  async connect<E extends Encoding = 'text'>(pid: number, options: OutputOptions<E> = {}): Promise<CommandHandle<E>> {
    const { signal, encoding, onStdout, onStderr, ...rest } = options
    refuseUnknown(rest)
    checkListeners(options)
    const connection = connectionUnder(signal)
    const reply = await this.#link.open('commands.attach', { pid }, connection)
    return CommandHandle.attach(this.#link, reply, connection, options)
  }

  /** Those that are running, terminals included. */
  list({ signal }: { signal?: AbortSignal } = {}): Promise<CommandInfo[]> {
    return this.#link.call('commands.list', null, { signal })
  }

  /** Kills a command and all that it started. Returns whether it was still running. */
  kill(pid: number, { signal }: { signal?: AbortSignal } = {}): Promise<boolean> {
    return this.#link.call('commands.kill', { pid }, { signal })
  }
}

export async function startCommand<E extends Encoding>(
  link: Link,
  request: CommandRequest,
  { encoding, onStdout, onStderr, signal, stdin, timeoutMs = request.timeoutMs, ...rest }: CommandOptions<E>,
): Promise<CommandHandle<E>> {
  checkListeners({ encoding, onStdout, onStderr })
  const input = stdin === undefined ? undefined : chunksOf(stdin)
  // A command in the background outlives its connection, so that must last until there is a process id to kill.
  const connection = connectionUnder(request.background && !signal?.aborted ? undefined : signal)
  const reply = await link.open('commands.start', { ...rest, ...request, timeoutMs }, connection)
  const handle = await CommandHandle.attach(link, reply, connection, { encoding, onStdout, onStderr })

  const giveUp = (error: HutchError): void => {
    connection.abort(error)
    if (request.background) handle.kill().catch(() => {})
  }
  const cancellation = onAbort(signal, giveUp)
  onAbort(connection.signal, () => cancellation[Symbol.dispose]())
  async function* guarded(source: Chunks): AsyncGenerator<Uint8Array | string> {
    try {
      yield* source
    } catch (error) {
      if (!connection.signal.aborted) giveUp(HutchError.from(error))
    }
  }
  // A command is free to exit without reading its input. A source that fails ends the command.
  const writing = { pid: handle.pid, end: true }
  if (input) link.call('commands.write', writing, { bytes: guarded(input), signal: connection.signal }).catch(() => {})
  return handle
}

export function checkListeners({ encoding = 'text', onStdout, onStderr }: Listeners<Encoding>): void {
  requireFunctions({ onStdout, onStderr })
  if (['text', 'bytes'].includes(encoding)) return
  throw new HutchError('invalid_argument', `"${encoding}" is not an encoding here.`, 'Use "text" or "bytes".')
}

export function connectionUnder(signal: AbortSignal | undefined): AbortController {
  const connection = new AbortController()
  const link = onAbort(signal, (error) => connection.abort(error))
  onAbort(connection.signal, () => link[Symbol.dispose]())
  return connection
}

function requireText(command: unknown): string {
  if (typeof command === 'string') return command
  throw new HutchError('invalid_argument', 'The command is not a string.', 'Give it as you would type it in a shell.')
}
