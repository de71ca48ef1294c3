import type { RunMessage } from '../protocol/api.js'
import { HutchError } from '../protocol/errors.js'
import { Excerpt } from '../protocol/excerpt.js'
import type { SandboxLink } from './link.js'

const DEFAULT_TIMEOUT_MS = 60_000
const MAX_CAPTURED_BYTES = 2 * 1024 * 1024
const MAX_STDIN_BYTES = 16 * 1024 * 1024

export interface CommandOptions {
  /** After this, the command and all that it started are killed. Default: one minute. At most a day. */
  timeoutMs?: number
  /** Default: /workspace. */
  cwd?: string
  envs?: Record<string, string>
  /** Default: `user`. */
  user?: 'user' | 'root'
  /** 16 MiB at most. */
  stdin?: string | Uint8Array
  /** Gets all of stdout as it comes. The command is held back while a returned promise is pending. */
  onStdout?(text: string): unknown
  onStderr?(text: string): unknown
  /** Kills the command and all that it started, and rejects with the code `cancelled`. */
  signal?: AbortSignal
}

export interface CommandResult {
  /** 128 plus the signal's number if a signal ended it. */
  exitCode: number
  stdout: string
  stderr: string
  /** Whether stdout or stderr passed 2 MiB, and so holds only its head and tail. */
  truncated: boolean
  timedOut: boolean
}

/** The commands of a sandbox. They are its owner's own, and so need no approval. */
export class Commands {
  readonly #link: SandboxLink

  constructor(link: SandboxLink) {
    this.#link = link
  }

  /** Runs `command` in a shell and waits for that shell to exit. A non-zero exit is a result, not an error. */
  async run(command: string, options: CommandOptions = {}): Promise<CommandResult> {
    const { timeoutMs = DEFAULT_TIMEOUT_MS, cwd, envs, user, signal } = options
    const stdin = Buffer.from(options.stdin ?? '')
    if (stdin.length > MAX_STDIN_BYTES) {
      throw new HutchError('limit_exceeded', 'stdin is over 16 MiB.', 'Write it to a file, and redirect from that.')
    }
    const outputs = { stdout: new Output(options.onStdout), stderr: new Output(options.onStderr) }
    const json = { command, timeoutMs, cwd, envs, user, stdinBase64: stdin.toString('base64') }
    this.#link.onChange()
    const messages = await this.#link
      .client()
      .stream<RunMessage>('POST', `/sandboxes/${this.#link.id}/commands`, { json, signal })
    for await (const { head, body } of messages) {
      if ('stream' in head) await outputs[head.stream].push(body)
      else {
        const truncated = outputs.stdout.excerpt.truncated || outputs.stderr.excerpt.truncated
        return { ...head, stdout: await outputs.stdout.end(), stderr: await outputs.stderr.end(), truncated }
      }
    }
    throw HutchError.from(new Error('The command ended without a result.'))
  }
}

class Output {
  readonly excerpt = new Excerpt(MAX_CAPTURED_BYTES)
  readonly #decoder = new TextDecoder('utf-8', { ignoreBOM: true })

  constructor(private readonly listener: ((text: string) => unknown) | undefined) {}

  async push(bytes: Buffer): Promise<void> {
    this.excerpt.push(bytes)
    if (this.listener) await this.#tell(this.#decoder.decode(bytes, { stream: true }))
  }

  async end(): Promise<string> {
    await this.#tell(this.#decoder.decode())
    return this.excerpt.toString()
  }

  #tell(text: string): unknown {
    return text && this.listener?.(text)
  }
}
