import type { Attendant } from '../broker/egress/gate.js'
import { until } from '../protocol/deadline.js'
import { type Destination, formatPattern } from '../protocol/hosts.js'
import type { Refusal } from '../protocol/network-api.js'
import type { Turn } from './turn.js'

/** Of each, in one turn. A guest could otherwise bury its owner in them. */
const MAX_QUESTIONS = 50
const MAX_NOTICES = 20

type Answer = 'once' | 'session' | 'deny'

/** The owner of a session, as its egress sees them during a turn: told of each refusal, and perhaps asked first. */
export class HostApprovals implements Attendant {
  readonly ask: Attendant['ask']
  readonly reachesPrivateHosts: boolean
  /** Connections that come while a question is open share its answer. A denial stands for the rest of the turn. */
  readonly #answers = new Map<string, Promise<Answer>>()
  readonly #told = new Set<string>()
  #lastQuestion: Promise<unknown> = Promise.resolve()
  #questions = 0

  constructor(
    private readonly turn: Turn,
    { asks, reachesPrivateHosts }: { asks: boolean; reachesPrivateHosts: boolean },
    private readonly signal: AbortSignal,
  ) {
    this.ask = asks ? (destination) => this.#ask(destination) : undefined
    this.reachesPrivateHosts = reachesPrivateHosts
  }

  onRefusal({ host, message, hint }: Refusal): void {
    this.turn.noteForModel(message)
    if (this.#told.has(host) || this.#told.size >= MAX_NOTICES) return
    this.#told.add(host)
    this.turn.emit({ kind: 'notice', text: `${message} ${hint}` })
  }

  /**
   * Waits for the questions that are open, and tells the model of each host that is then allowed. A command may have
   * given up on its connection long before an owner who is away can answer.
   */
  async waitForAnswers(signal: AbortSignal): Promise<void> {
    for (const [host, answer] of [...this.#answers]) {
      const given = await until(answer, signal)
      if (given === 'deny') continue
      const scope = given === 'once' ? 'once, so the next is asked about again' : 'for this session'
      this.turn.noteForModel(
        `A connection to ${host} was waiting for the owner, who has now allowed it ${scope}. If the command gave up waiting, try again.`,
      )
    }
  }

  #ask(destination: Destination): Promise<Answer> {
    const host = formatPattern(destination)
    const known = this.#answers.get(host)
    if (known) return known
    if (++this.#questions > MAX_QUESTIONS) return Promise.resolve('deny')
    const answer = this.#lastQuestion
      .then(() => this.turn.ask({ subject: 'host', callId: this.turn.runningCallId, command: host }, this.signal))
      .then(
        ({ approved, scope }): Answer => (approved ? (scope === 'once' ? 'once' : 'session') : 'deny'),
        (): Answer => 'deny',
      )
    this.#answers.set(host, answer)
    this.#lastQuestion = answer.then((given) => given === 'deny' || this.#answers.delete(host))
    return answer
  }
}
