import { StringDecoder } from 'node:string_decoder'
import type { CommandRequest, Exit } from '../../protocol/command-schemas.js'
import { deferred, onAbort, until } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import type { Link, Reply } from '../sandbox/link.js'
import { Printout } from './printout.js'

const GAP = '\n[… after a fork or a snapshot, output is missing or repeated here …]\n'

/**
 * A command that goes on between calls. To its guest it is in the foreground, which has it killed if this process dies,
 * in a borrowed sandbox too.
 */
export class Task {
  /** How it has ended, or why it can no longer be followed. */
  end: Exit | HutchError | undefined
  readonly ended: Promise<void>
  readonly listeners = new Set<(text: string) => void>()
  readonly #connection = new AbortController()
  readonly #attached = deferred()
  readonly #received = { stdout: 0, stderr: 0 }
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() }
  #reply: Reply<'commands.start'> | undefined
  #unread = new Printout()
  #pid = 0

  constructor(
    readonly id: string,
    private readonly link: Link,
    readonly request: CommandRequest & { command: string },
  ) {
    this.ended = this.#follow()
      .catch(HutchError.from)
      .then((end) => {
        this.end = end
        this.#attached.reject(end)
      })
  }

  get sandboxId(): string {
    return this.link.id
  }

  /** Resolves once it runs. If `signal` aborts before that, it does not. */
  async started(signal: AbortSignal): Promise<void> {
    using _ = onAbort(signal, (error) => this.#connection.abort(error))
    await this.#attached.promise
  }

  /** The output since the last time. */
  take(): Printout['fields'] {
    const { fields } = this.#unread
    this.#unread = new Printout()
    return fields
  }

  /** Kills it and all that it started. */
  async stop(signal: AbortSignal): Promise<void> {
    if (this.end) return
    this.#reply?.holdProcess(true)
    await until(this.#attached.promise, signal)
    await this.link.call('commands.kill', { pid: this.#pid }, { signal })
    await until(this.ended, signal)
  }

  /** For when it cannot be stopped in good order. */
  abandon(): void {
    this.#connection.abort()
  }

  /** Saving a sandbox's memory ends its streams and not its processes. */
  async #follow(): Promise<Exit> {
    const { signal } = this.#connection
    this.#reply = await this.link.open('commands.start', this.request, { signal })
    for (;;) {
      try {
        return await this.#consume(this.#reply)
      } catch (error) {
        if (HutchError.from(error).code !== 'channel_reset' || this.#pid === 0) throw error
        this.#reply = await this.link.open('commands.attach', { pid: this.#pid }, { signal })
      }
    }
  }

  /** A guest begins with all the output that it still has, so what has come before is passed over. */
  #consume(reply: Reply<'commands.start'>): Promise<Exit> {
    let known = { ...this.#received }
    return reply.consume((head, bytes) => {
      if (head.type === 'attached') {
        if (head.missed) {
          known = { stdout: 0, stderr: 0 }
          this.#unread.push('stdout', GAP)
        }
        this.#pid = head.pid
        reply.holdProcess(false)
        return this.#attached.resolve()
      }
      const news = bytes.subarray(known[head.type])
      known[head.type] -= bytes.length - news.length
      this.#received[head.type] += news.length
      const text = this.#decoders[head.type].write(news)
      this.#unread.push(head.type, text)
      for (const listener of this.listeners) listener(text)
    })
  }
}
