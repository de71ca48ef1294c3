import type { CommandInfo, CommandOrigin, CommandRequest, Exit, TerminalSize } from '../../protocol/command-schemas.js'
import { onCancel, until } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { absolute } from '../defaults.js'
import { accountOf } from '../users.js'
import { Broadcast, type Listener } from './broadcast.js'
import { Pipes } from './pipes.js'
import { type Process, startProcess, type Wiring } from './process.js'
import { type Argv, shell } from './programs.js'
import { Terminal } from './terminal.js'

/** How many background commands can still be attached to after they have exited. */
const MAX_FINISHED = 32

interface Command {
  info: CommandInfo
  origin: CommandOrigin
  process: Process
  wiring: Wiring
  output: Broadcast
}

interface Attachment {
  send: Listener
  signal: AbortSignal
}

/** The commands that the sandbox's owner has started, and the builtin harness's in the background, by process id. */
export class Commands {
  readonly #running = new Map<number, Command>()
  #finished: Command[] = []

  async start(request: CommandRequest, attachment: Attachment): Promise<Exit> {
    const command = this.#add(await launch(request), () => request.background || attachment.signal.aborted)
    using _ = onCancel(request.background ? undefined : attachment.signal, command.process.kill)
    return await follow(command, attachment)
  }

  /** Starts a command that belongs to no call. */
  async startDetached(request: CommandRequest): Promise<Pick<Command, 'process' | 'output'>> {
    return this.#add(await launch(request), () => true)
  }

  attach(pid: number, attachment: Attachment, { fromNow = false } = {}): Promise<Exit> {
    return follow(this.#find(pid), attachment, { replays: !(fromNow && this.#running.has(pid)) })
  }

  list(): CommandInfo[] {
    return [...this.#running.values()].map(({ info }) => info)
  }

  origins(): CommandOrigin[] {
    return [...this.#running.values()].map(({ origin }) => origin)
  }

  async write(pid: number, chunks: AsyncIterable<Buffer>, { end }: { end: boolean }): Promise<void> {
    const { wiring } = this.#find(pid)
    for await (const bytes of chunks) await wiring.write(bytes)
    if (end && this.#running.has(pid)) await wiring.endInput()
  }

  resize(pid: number, size: TerminalSize): void {
    const { wiring } = this.#find(pid)
    if (!(wiring instanceof Terminal)) {
      throw new HutchError('invalid_argument', `The command ${pid} has no terminal.`, 'Start it with pty.create.')
    }
    if (this.#running.has(pid)) wiring.resize(size)
  }

  signal(pid: number, name: NodeJS.Signals): boolean {
    this.#running.get(pid)?.process.signal(name)
    return this.#running.has(pid)
  }

  /** Also kills what a background command left behind when it exited. */
  kill(pid: number): boolean {
    this.#lookUp(pid)?.process.kill()
    return this.#running.has(pid)
  }

  #add(command: Command, isKept: () => boolean): Command {
    const { pid, exit } = command.process
    this.#running.set(pid, command)
    void exit.then(() => {
      this.#running.delete(pid)
      if (isKept()) this.#finished = [command, ...this.#finished].slice(0, MAX_FINISHED)
    })
    return command
  }

  #lookUp(pid: number): Command | undefined {
    return this.#running.get(pid) ?? this.#finished.find(({ info }) => info.pid === pid)
  }

  #find(pid: number): Command {
    const command = this.#lookUp(pid)
    if (command) return command
    throw new HutchError('not_found', `There is no command with the process id ${pid}.`, 'It may have exited.')
  }
}

async function launch({ command, argv: words, terminal: size, ...options }: CommandRequest): Promise<Command> {
  const account = accountOf(options.user)
  const output = new Broadcast()
  const terminal = size && new Terminal(account, size, (bytes) => output.send('stdout', bytes))
  const wiring = terminal ?? Pipes.standard(account, options, (name, bytes) => output.send(name, bytes))
  const argv = (words as Argv | undefined) ?? shell(command)
  const envs = { ...(terminal && { TERM: 'xterm-256color' }), ...options.envs }
  const onExit = (): void => output.stopPacing()
  const process = await startProcess(terminal?.controlling(argv) ?? argv, wiring, { ...options, envs, onExit })
  const info = {
    pid: process.pid,
    command: (command ?? argv.join(' ')).slice(0, 1000).toWellFormed(),
    cwd: absolute(options.cwd ?? '.'),
    user: account.name,
    terminal: terminal !== undefined,
    startedAt: new Date().toISOString(),
  }
  const origin = { pid: info.pid, cwd: info.cwd, argv, envs: options.envs ?? {} }
  return { info, origin, process, wiring, output }
}

async function follow(
  { process, output }: Command,
  { send, signal }: Attachment,
  options?: { replays: boolean },
): Promise<Exit> {
  using _ = output.attach(process.pid, send, options)
  return await until(process.exit, signal)
}
