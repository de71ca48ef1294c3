import { type ChildProcess, spawn } from 'node:child_process'
import { closeSync, constants, existsSync, openSync } from 'node:fs'
import type { Duplex } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { deadline, deferred, until } from '../protocol/deadline.js'
import { HutchError } from '../protocol/errors.js'
import { Excerpt } from '../protocol/excerpt.js'
import { plain } from '../protocol/plain-text.js'
import { runProgram } from '../templates/programs.js'

export type Argv = [program: string, ...args: string[]]

/** How long a machine has to write out its disk once the daemon has died. */
const GRACE_SECONDS = 5

// The daemon's death closes stdin. The shell ends its own process group, so it never names a process id that may have
// been reused. For as long as any of them lives, the FIFO in $0 has a reader.
const WATCH = `exec 9<>"$0" 8<&0
"$@" </dev/null 8<&- &
machine=$!
exec >&- 3>&- 4>&- 5>&- 6>&-
(exec 2>&-; read _ <&8; sleep ${GRACE_SECONDS}; kill -9 0) &
wait $machine
kill -9 0`

/** Starts the processes that are machines, and sees to it that they follow the daemon out. */
export class Supervisor {
  constructor(private readonly fifo: string) {}

  /** Resolves when the machines of a daemon that died have gone, and their disks are free. */
  static async takeOver(fifo: string): Promise<Supervisor> {
    if (!existsSync(fifo)) await runProgram('/bin/sh', ['-c', 'command -p mkfifo -m 600 "$0"', fifo])
    for (let waits = 0; waits < GRACE_SECONDS * 40 && hasReader(fifo); waits++) await sleep(50)
    return new Supervisor(fifo)
  }

  /** Descriptors 3 and 4 are socket pairs. `files` are 5 and 6. */
  spawn(argv: Argv, files: number[] = []): Supervised {
    const stdio = [...Array<'pipe'>(5).fill('pipe'), ...files]
    return new Supervised(spawn('/bin/sh', ['-c', WATCH, this.fifo, ...argv], { env: {}, detached: true, stdio }))
  }
}

export class Supervised {
  readonly #log = new Excerpt(4096)
  readonly #exited = deferred()

  constructor(private readonly child: ChildProcess) {
    for (const output of [child.stdout, child.stderr]) output?.on('data', (bytes: Buffer) => this.#log.push(bytes))
    child.on('error', (error) => this.#log.push(Buffer.from(error.message)))
    // The shell goes first. The machine has gone when its stderr closes.
    child.stderr?.on('close', () => this.#exited.resolve())
  }

  /** That of the shell above the machine. */
  get pid(): number {
    return this.child.pid ?? 0
  }

  /** Resolves when it first writes to stdout. */
  get printed(): Promise<unknown> {
    return new Promise((resolve) => this.child.stdout?.once('data', resolve))
  }

  socket(fd: 3 | 4): Duplex {
    return (this.child.stdio[fd] as Duplex).on('error', () => {})
  }

  /** Waits for `step`. If that fails or takes too long, or the machine exits, it is stopped and the error has its output. */
  async expect(failure: string, step: Promise<unknown>, timeoutMs: number, signal: AbortSignal): Promise<void> {
    const failed = (why: string): HutchError => new HutchError('boot_failed', why, 'Run "hutch doctor".')
    using limit = deadline(timeoutMs, failed(`${failure} within ${timeoutMs / 1000} s.`), signal)
    const exit = this.#exited.promise.then(() => Promise.reject(failed(`${failure}: its process exited.`)))
    try {
      await until(Promise.race([step, exit]), limit.signal)
    } catch (thrown) {
      await this.stop()
      const error = HutchError.from(thrown)
      throw signal.aborted ? error : failed(`${error.message}\n${plain(this.#log.toString())}`.trim())
    }
  }

  async stop(): Promise<void> {
    const { pid, exitCode, signalCode, stdio } = this.child
    // Until the shell has been waited for, its id cannot have been reused.
    if (pid && exitCode === null && signalCode === null) process.kill(-pid, 'SIGKILL')
    await this.#exited.promise
    for (const stream of stdio) stream?.destroy()
  }
}

function hasReader(fifo: string): boolean {
  try {
    closeSync(openSync(fifo, constants.O_WRONLY | constants.O_NONBLOCK))
    return true
  } catch {
    return false
  }
}
