// What the daemon has to tell without being asked: approvals, the results of schedules, and mail.
import { HutchError } from '../../protocol/errors.js'
import type { News } from '../../protocol/ghosts/feed-api.js'
import type { Mail } from '../../protocol/ghosts/mail-api.js'
import type { ScheduleRun } from '../../protocol/ghosts/schedule-api.js'
import { Client } from '../../sdk/client.js'
import { events } from '../../sdk/events.js'
import { Ghost } from '../../sdk/ghost/ghost.js'
import { Mailbox } from '../../sdk/ghost/mailbox.js'
import type { Context } from '../context.js'
import { pause, untilAnswered } from '../patience.js'
import { MEMORY_MS } from '../state/state.js'
import { wordsOf } from '../text/contents.js'
import type { Approvals } from './approvals.js'
import type { Outbox } from './outbox.js'

const CATCH_UP = { runs: 100, mail: 500 }
const WATCH_MS = 2000

export class NewsRelay {
  #hasGhostKey = false

  constructor(
    private readonly context: Context,
    private readonly outbox: Outbox,
    private readonly approvals: Approvals,
  ) {}

  /** Until the bot stops. The cursor moves only after a post is stored, and a post that comes twice is one. */
  async run(): Promise<void> {
    const { state, daemon, signal } = this.context
    const onLost = (error: HutchError): void => this.#setConnected(false, error.message)
    this.#watch().catch(this.context.fail)
    // Only a stream that is not resumed says whose key this is, and the last run may have had another.
    for await (const news of events({ ...daemon, signal, onLost })) {
      this.#hasGhostKey = news.type === 'state' && news.address !== 'owner'
      break
    }
    for await (const news of events({ ...daemon, signal, onLost, lastEventId: state.eventId.get() })) {
      this.#setConnected(true)
      // There is one of these for every few words, and none is for here.
      if (news.type === 'event') continue
      await untilAnswered(() => this.#hear(news), signal)
      state.eventId.set(news.eventId)
    }
  }

  /** A stream that has been taken up again says nothing until there is news, so the status needs another sign. */
  async #watch(): Promise<void> {
    const { state, daemon, signal } = this.context
    const client = Client.for(daemon).withoutStarting()
    for (; !signal.aborted; await pause(WATCH_MS, signal)) {
      if (state.hearsDaemon.get()) continue
      await client.json('GET', '/approvals').then(
        () => this.#setConnected(true),
        () => {},
      )
    }
  }

  #setConnected(connected: boolean, reason = ''): void {
    const { state, log } = this.context
    if (state.hearsDaemon.get() === connected) return
    state.hearsDaemon.set(connected)
    log(connected ? 'Connected to the daemon.' : `Waiting for the daemon. ${reason}`)
  }

  async #hear(news: News): Promise<void> {
    if (news.type === 'approval') this.approvals.open(news.approval)
    else if (news.type === 'approval.closed') this.approvals.close(news.id, news.outcome)
    else if (news.type === 'message' && news.message.state !== 'running') this.approvals.withdrawAllOf(news.message.id)
    else if (news.type === 'mail') this.#postMail(news.mail)
    else if (news.type === 'run') await this.#postRun(news.run)
    else if (news.type === 'state') await this.#catchUp(news)
  }

  async #catchUp({ approvals, ghosts }: Extract<News, { type: 'state' }>): Promise<void> {
    const { daemon, state } = this.context
    this.approvals.catchUp(approvals)
    if (state.users.all().length === 0) return
    for (const { name } of ghosts) {
      const runs = await Ghost.get(name, daemon)
        .then(({ schedules }) => schedules.runs({ limit: CATCH_UP.runs }))
        .catch(unlessGone)
      for (const run of runs?.reverse() ?? []) await this.#postRun(run)
    }
    const which = this.#hasGhostKey ? { sent: true } : { unread: true }
    const unread = await new Mailbox(daemon).list({ ...which, limit: CATCH_UP.mail })
    for (const mail of unread.reverse()) this.#postMail(mail)
  }

  async #postRun({
    id,
    ghost,
    title,
    messageId,
    endedAt,
    reported,
    reply,
    error,
    outcome,
  }: ScheduleRun): Promise<void> {
    const key = `run:${id}`
    const chats = reported && endedAt ? this.#owed(key, endedAt) : []
    if (chats.length === 0) return
    const message = await Ghost.get(ghost, this.context.daemon)
      .then(({ messages }) => messages.get(messageId))
      .catch(unlessGone)
    const ending = error ? `It failed. ${wordsOf(error)}` : outcome === 'cancelled' ? 'It was stopped.' : ''
    const text = [reply, ending].filter(Boolean).join('\n\n') || 'It is done, and said nothing.'
    this.context.state.atomically(() => {
      for (const chat of chats) {
        this.outbox.putProse(chat, key, { heading: `${ghost} · ${title}`, text }, { ghost })
        if (message) this.outbox.putArtifacts(chat, message)
      }
    })
  }

  #postMail({ id, from, subject, body, urgent, unreadBy, sentAt }: Mail): void {
    if (!unreadBy.includes('owner')) return
    const heading = `${urgent ? 'Urgent mail' : 'Mail'} from ${from}: ${subject}`
    // With a ghost's key, a mark or an answer would be that ghost's own.
    const about = {
      ...(!this.#hasGhostKey && { mailId: id }),
      ...(!['hutch', 'owner'].includes(from) && { ghost: from }),
    }
    for (const chat of this.#owed(`mail:${id}`, sentAt))
      this.outbox.putProse(chat, `mail:${id}`, { heading, text: body }, about)
  }

  /** The chats that were paired at `time`, and do not have the post. */
  #owed(key: string, time: string): number[] {
    const { users, posts } = this.context.state
    if (Date.parse(time) < Date.now() - MEMORY_MS) return []
    return users.all().flatMap(({ id, pairedAt }) => (pairedAt <= time && !posts.has(id, key) ? [id] : []))
  }
}

/** The ghost may have been removed since. */
function unlessGone(error: unknown): undefined {
  if (HutchError.from(error).code === 'not_found') return undefined
  throw error
}
