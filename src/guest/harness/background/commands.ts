import { setTimeout as sleep } from 'node:timers/promises'
import type { Exit } from '../../../protocol/command-schemas.js'
import { deferred, onAbort, until } from '../../../protocol/deadline.js'
import { HutchError } from '../../../protocol/errors.js'
import { Excerpt } from '../../../protocol/excerpt.js'
import type { Commands } from '../../processes/commands.js'
import { shell } from '../../processes/programs.js'
import { Log } from './log.js'

export const MAX_RUNNING = 8

/** How many of those that have exited keep their logs. */
const MAX_FINISHED = 16

/** A start is watched this long, or until a moment after its first output, for a failure that comes at once. */
const WATCH_MS = 2000
const AFTER_OUTPUT_MS = 500
const MAX_FIRST_OUTPUT_BYTES = 30_000

interface Job {
  command: string
  log: Log
  kill(): void
  /** Resolves when the log has its last line. */
  ended: Promise<Exit>
  exit?: Exit
}

export interface Started {
  pid: number
  logPath: string
  output: string
  /** Nothing while it runs. */
  exit: Exit | undefined
}

export const statusOf = ({ exitCode, timedOut }: Exit, seconds: number): string =>
  timedOut ? `[killed after ${seconds} s]` : `[exit code ${exitCode}]`

/** The commands that the model has left running. They belong to the sandbox, and so outlive turns. */
export class BackgroundCommands {
  readonly #jobs = new Map<number, Job>()

  constructor(private readonly commands: Commands) {}

  #requireRoom(): void {
    const running = [...this.#jobs].filter(([, { exit }]) => !exit)
    if (running.length < MAX_RUNNING) return
    const list = running.map(([pid, { command }]) => `\n${pid}: ${command.slice(0, 200)}`).join('')
    const message = `${MAX_RUNNING} background commands are running, which is the limit. Stop one first:${list}`
    throw new HutchError('limit_exceeded', message, 'Stop one.')
  }

  /** 0 `seconds` is no timeout. An abort before this returns kills it, since the model would never learn its id. */
  async start(command: string, seconds: number, signal: AbortSignal): Promise<Started> {
    this.#requireRoom()
    this.#forgetOldest()
    // One pipe for both keeps their order.
    const argv = shell(`exec 2>&1; ${command}`)
    const { process, output } = await this.commands.startDetached({
      command,
      argv,
      timeoutMs: Math.ceil(seconds * 1000),
    })
    const { pid, kill } = process
    using _ = onAbort(signal, kill)
    let log: Log
    try {
      log = new Log(pid)
    } catch (error) {
      kill()
      throw error
    }

    const first = new Excerpt(MAX_FIRST_OUTPUT_BYTES)
    const spoke = deferred()
    const logging = output.attach(pid, async (_, bytes) => bytes && log.append(bytes))
    using _watching = output.attach(pid, async (_, bytes) => {
      if (!bytes) return
      first.push(bytes)
      spoke.resolve()
    })
    const ended = process.exit.then((exit) => {
      logging[Symbol.dispose]()
      log.end(statusOf(exit, seconds))
      job.exit = exit
      return exit
    })
    const job: Job = { command, log, kill, ended }
    this.#jobs.set(pid, job)

    await until(Promise.race([ended, sleep(WATCH_MS), spoke.promise.then(() => sleep(AFTER_OUTPUT_MS))]), signal)
    return { pid, logPath: log.path, output: first.toString(), exit: job.exit }
  }

  /** Kills it and all that it started, even if it has exited itself. Says whether it was still running. */
  async stop(pid: number, signal: AbortSignal): Promise<{ wasRunning: boolean; logPath: string }> {
    const job = this.#jobs.get(pid)
    if (!job) throw new HutchError('not_found', `You have no background command ${pid}.`, 'It may have ended.')
    const wasRunning = !job.exit
    job.kill()
    await until(job.ended, signal)
    return { wasRunning, logPath: job.log.path }
  }

  #forgetOldest(): void {
    const finished = [...this.#jobs].filter(([, { exit }]) => exit)
    for (const [pid, { log }] of finished.slice(0, -MAX_FINISHED)) {
      log.remove()
      this.#jobs.delete(pid)
    }
  }
}
