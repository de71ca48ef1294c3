import { HutchError } from '../../../protocol/errors.js'
import type { SessionEvent } from '../../../protocol/events.js'
import type { HarnessName } from '../../../protocol/sandbox-names.js'
import type { QueuedMessage } from '../../../protocol/turn-api.js'
import { Session } from '../../../sdk/session.js'
import type { SendOptions, TurnOptions } from '../../../sdk/session-options.js'
import { type Conversation, INVITATION, type Waiting } from '../conversation.js'
import type { Task, Tasks } from '../tasks.js'
import type { Line } from '../text/line.js'
import { Transcript } from '../transcript/transcript.js'
import { type Status, statusRows } from '../view/status.js'

export interface ConversationOptions {
  /** The model that the user has named, if any. */
  model: string | undefined
  /** The one that a turn gets if neither the user nor the session names one. */
  fallbackModel: string | undefined
  /** Whether the session was made for this conversation. */
  isNew: boolean
  tasks: Tasks
  redraw(): void
}

type Play = (options: TurnOptions) => AsyncIterable<SessionEvent>

/** An open session: its turns, the messages that wait for it, and what the status line says of it. */
export class SessionConversation implements Conversation {
  readonly transcript = new Transcript()
  steering: string[] = []
  queued: QueuedMessage[] = []
  model: string | undefined
  #facts: Omit<Status, 'harness'>
  #task: Task | undefined
  #playing: Promise<void> | undefined
  /** After a turn that did not complete, the queue waits for the user. */
  #completed = true
  #lastRefresh = Promise.resolve()
  #nextRefresh: Promise<void> | undefined

  private constructor(
    readonly session: Session,
    private readonly options: ConversationOptions,
    facts: Omit<Status, 'harness'>,
  ) {
    this.model = options.model
    this.#facts = facts
  }

  static async of(session: Session, options: ConversationOptions): Promise<SessionConversation> {
    const conversation = new SessionConversation(session, options, await factsOf(session))
    conversation.queued = await session.queue()
    return conversation
  }

  get harness(): HarnessName {
    return this.session.harness
  }

  get nextModel(): string | undefined {
    return this.model ?? this.#facts.model ?? this.options.fallbackModel
  }

  get dir(): string {
    return this.session.dir
  }

  get placeholder(): string {
    return this.queued.length > 0 ? 'Enter sends what is queued' : INVITATION
  }

  get isRunning(): boolean {
    return this.#playing !== undefined
  }

  statusRows(width: number): Line[] {
    return statusRows({ ...this.#facts, model: this.nextModel, harness: this.harness }, width)
  }

  useModel(model: string): void {
    this.model = model
  }

  turn(prompt: string, attachments: string[], onRefused: () => void): void {
    this.transcript.prompt(prompt, attachments)
    this.#start('Working', (options) => this.session.turn(prompt, { ...options, attachments }), onRefused)
  }

  compact(): void {
    this.#start('Compacting', (options) => this.session.compact(options))
  }

  proceed(): void {
    if (this.isRunning || this.queued.length === 0) return
    const onMessage = ({ id, text }: QueuedMessage): void => {
      this.queued = this.queued.filter((message) => message.id !== id)
      this.transcript.prompt(text)
    }
    this.#start('Working', (options) => this.session.runQueue({ ...options, onMessage }))
  }

  async send(text: string, options: SendOptions): Promise<void> {
    // The model may have it before the daemon's answer is here.
    this.steering.push(text)
    const sent = await this.session.send(text, options).catch((error) => {
      this.#delivered(text)
      throw error
    })
    if (sent.delivery === 'steered') return
    this.#delivered(text)
    await this.refresh()
    this.#goOn()
  }

  async unqueue({ id }: Waiting): Promise<void> {
    await this.session.unqueue(id)
    await this.refresh()
  }

  cancel(): void {
    if (this.#task) this.options.tasks.cancel(this.#task)
  }

  /** Resolves with figures that were asked for after this call. Calls that come close together share one request. */
  refresh(): Promise<void> {
    this.#nextRefresh ??= this.#lastRefresh.then(async () => {
      this.#nextRefresh = undefined
      try {
        this.#facts = await factsOf(this.session)
        this.queued = await this.session.queue()
      } catch {
        // The last figures stay. Whatever is wrong is reported by the next thing that the user does.
      }
      this.options.redraw()
    })
    this.#lastRefresh = this.#nextRefresh
    return this.#nextRefresh
  }

  /** Returns whether the session is kept. A new one in which nothing has happened is not. */
  async close(): Promise<boolean> {
    this.cancel()
    await this.#playing
    const isLitter = this.options.isNew && (await this.#isUntouched().catch(() => false))
    await this.session.close()
    if (!isLitter) return true
    return Session.remove(this.session.id).then(
      () => false,
      () => true,
    )
  }

  async #isUntouched(): Promise<boolean> {
    const { session } = this
    const [turns, checkpoints, queue] = await Promise.all([session.history(), session.checkpoints(), session.queue()])
    if (turns.length + queue.length > 0 || checkpoints.some(({ turn }) => turn > 0)) return false
    return (await session.diff()).files.length === 0
  }

  #delivered(text: string): void {
    if (this.steering.includes(text)) this.steering.splice(this.steering.indexOf(text), 1)
  }

  #goOn(): void {
    if (this.#completed) this.proceed()
  }

  #start(label: string, play: Play, onRefused?: () => void): void {
    this.#playing = this.options.tasks
      .run(label, (task) => this.#play(task, play, onRefused))
      .then(() => {
        this.#playing = this.#task = undefined
        this.#goOn()
      })
  }

  async #play(task: Task, play: Play, onRefused?: () => void): Promise<void> {
    const { transcript } = this
    let began = false
    let completed = true
    this.#task = task
    try {
      for await (const event of play({ signal: task.signal, model: this.model })) {
        transcript.record(event)
        if (event.kind === 'message') this.#delivered(event.text)
        if (event.kind === 'done') completed = event.reason === 'completed'
        if (!began || ['approval', 'result', 'done'].includes(event.kind)) void this.refresh()
        began = true
        this.options.redraw()
      }
    } catch (thrown) {
      completed = false
      transcript.fail(this.explain(thrown))
      if (!began) onRefused?.()
    }
    transcript.endTurn()
    this.steering = []
    await this.refresh()
    this.#completed = completed && !task.signal.aborted
  }

  /** The SDK's hint for a lost session is for a programmer. */
  explain(thrown: unknown): HutchError {
    const error = HutchError.from(thrown)
    if (error.code !== 'daemon_unavailable') return error
    return new HutchError(error.code, error.message, `"/resume ${this.session.id}" brings the session back.`)
  }
}

async function factsOf(session: Session): Promise<Omit<Status, 'harness'>> {
  const [{ model }, { isolation, network }, { tokens, costUsd }] = await Promise.all([
    session.info(),
    session.sandbox.info(),
    session.spending(),
  ])
  return { model: model ?? undefined, isolation, allow: network.allow, tokens, costUsd }
}
