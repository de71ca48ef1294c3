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
  ended: Promise<void>
  readonly listeners = new Set<(text: string) => void>()
  readonly #connection = new AbortController()
  #attached = deferred()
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
    this.ended = this.#track(link.open('commands.start', request, { signal: this.#connection.signal }))
  }

  /** Its sandbox was paused, which keeps its process and cuts its stream. */
  get isPaused(): boolean {
    return this.end instanceof HutchError && this.end.code === 'sandbox_paused' && this.#pid !== 0
  }

  get isOver(): boolean {
    return this.end !== undefined && !this.isPaused
  }

  get sandboxId(): string {
    return this.link.id
  }

  /** Resolves once it runs. If `signal` aborts before that, it does not. */
  async started(signal: AbortSignal): Promise<void> {
    using _ = onAbort(signal, (error) => this.#connection.abort(error))
    await this.#attached.promise
  }

  /** Follows a paused one again, if its sandbox has been resumed. */
  async rejoin(signal: AbortSignal): Promise<void> {
    if (this.isPaused) {
      this.end = undefined
      this.#attached = deferred()
      this.ended = this.#track(this.#findAgain())
    }
    await until(
      this.#attached.promise.catch(() => {}),
      signal,
    )
  }

  /** The output since the last time. */
  take(): Printout['fields'] {
    const { fields } = this.#unread
    this.#unread = new Printout()
    return fields
  }

  /** Kills it and all that it started. */
  async stop(signal: AbortSignal): Promise<void> {
    await this.rejoin(signal)
    if (this.end) return
    this.#reply?.holdProcess(true)
    await this.link.call('commands.kill', { pid: this.#pid }, { signal })
    await until(this.ended, signal)
  }

  /** For when it cannot be stopped in good order. */
  abandon(): void {
    this.#connection.abort()
  }

  async #track(opening: Promise<Reply<'commands.start'>>): Promise<void> {
    this.end = await this.#follow(opening).catch(HutchError.from)
    this.#attached.reject(this.end)
  }

  /** A sandbox that came back without its memory may have given the process id to another command. */
  async #findAgain(): Promise<Reply<'commands.start'>> {
    const { signal } = this.#connection
    const running = (await this.link.call('commands.list', null, { signal })).find(({ pid }) => pid === this.#pid)
    if (running && running.command !== this.request.command.slice(0, 1000).toWellFormed())
      throw new HutchError('not_found', 'Its process has not outlasted the pause.', 'Start it again.')
    return this.link.open('commands.attach', { pid: this.#pid }, { signal })
  }

  /** Saving a sandbox's memory ends its streams and not its processes. */
  async #follow(opening: Promise<Reply<'commands.start'>>): Promise<Exit> {
    const { signal } = this.#connection
    this.#reply = await opening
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
