import type { Ghost } from '../../ghosts/ghost.js'
import { HutchError } from '../../protocol/errors.js'
import type { Tenant } from '../../sandboxes/factory.js'
import type { Viewer } from '../../store/feed.js'
import { Collection } from '../collection.js'
import { changed } from '../definitions.js'
import type { HostedSessions } from '../hosted/hosted-sessions.js'
import { itemIdOf } from '../hosted/items.js'
import type { Ledger } from '../hosted/ledger.js'
import type { Runners } from '../hosted/runners.js'
import type { Agent, Models } from '../models.js'
import { inOrder, type Page, pageOf } from '../paging.js'
import { promptOf, saying, textOf } from '../prompt.js'
import { about, refusal } from '../refusals.js'
import type { Paging } from '../shapes/fields.js'
import type { Message } from '../shapes/input.js'
import type { InputItem, ResponseRequest } from '../shapes/responses.js'
import type { Surroundings } from '../surroundings.js'
import type { Deliveries } from '../webhooks/deliveries.js'
import type { Place, ResponseRecord } from './record.js'
import { ghostSource, type Source, turnSource } from './sources.js'

const DAY_MS = 24 * 60 * 60_000

interface Parts {
  ledger: Ledger
  runners: Runners
  hosted: HostedSessions
  models: Models
  deliveries: Deliveries
}

/** A request that has been read. */
interface Asking {
  request: ResponseRequest
  caller: Tenant & Viewer
  messages: Message[]
  previous: ResponseRecord | undefined
}

const isInstruction = ({ role }: Message): boolean => role === 'system' || role === 'developer'

/** The responses of every project. Each is one turn, of an agent or of a ghost. */
export class Responses {
  readonly #all: Collection<ResponseRecord, Message[]>

  constructor(
    private readonly home: Surroundings,
    private readonly parts: Parts,
  ) {
    this.#all = new Collection(home.db, { table: 'responses', prefix: 'resp', noun: 'response' })
  }

  /** Resolves when it has been stored. Unless it is in the background, `leave` must follow. */
  async create(request: ResponseRequest, caller: Tenant & Viewer): Promise<ResponseRecord> {
    const { input, model, previous_response_id: previousId } = request
    const [isBackground, isStored] = [request.background ?? false, request.store ?? true]
    if (isBackground && !isStored)
      throw refusal('store', 'A response in the background must be stored.', 'Leave store out.')
    const speaker = about('model', () => this.parts.models.find(model, caller))
    const previous = previousId ? about('previous_response_id', () => this.find(previousId, caller)) : undefined
    const asking = { request, caller, previous, messages: messagesOf(input) }
    const place = 'agent' in speaker ? await this.#askAgent(speaker, asking) : await this.#askGhost(speaker, asking)
    const fields = {
      ...{ project: caller.project, model, instructions: request.instructions ?? null, previousId: previousId ?? null },
      ...{ metadata: request.metadata ?? {}, isBackground, isStored, createdAt: Date.now(), endedAt: null },
    }
    const record = this.home.db.durably(() => this.#all.add({ ...fields, place: place() }, asking.messages))
    if ('hostedId' in record.place) this.parts.runners.work(record.place.hostedId)
    return record
  }

  find(id: string, { project, ghostId }: Viewer): ResponseRecord {
    return this.#all.find(id, (record) => {
      const { place } = record
      const isReached =
        'ghostId' in place ? place.ghostId === (ghostId ?? place.ghostId) && this.#ghostOf(place) : !ghostId
      return record.project === project && record.isStored && Boolean(isReached)
    })
  }

  sourceOf({ place }: ResponseRecord): Source {
    if ('turnId' in place) return turnSource(this.parts, place.turnId)
    const ghost = this.#ghostOf(place)
    if (ghost) return ghostSource(ghost, place.messageId)
    throw new HutchError('not_found', "The response's ghost has been removed.", 'Ask its owner.')
  }

  inputOf({ id }: ResponseRecord, { after, limit, order }: Paging): Page<InputItem> {
    const items = (this.#all.payloadOf(id) ?? []).map(
      (message, at): InputItem => ({ id: itemIdOf(id, `in${at}`), type: 'message', status: 'completed', ...message }),
    )
    return pageOf(inOrder(items, order), limit, after)
  }

  /** Its caller has it, or has gone. */
  async leave(record: ResponseRecord): Promise<void> {
    if (record.isBackground || !this.#all.get(record.id)) return
    await (record.isStored ? this.#cancel(record) : this.remove(record))
  }

  /** The last of a session's responses takes that with it. A ghost keeps what it was told. */
  async remove(record: ResponseRecord): Promise<void> {
    const { ledger, runners } = this.parts
    const { id, place } = record
    await this.#cancel(record)
    const isLast = 'hostedId' in place && this.#all.count('hosted_id = ? AND id != ?', place.hostedId, id) === 0
    const hosted = isLast && ledger.sessions.get(place.hostedId)
    if (hosted) await runners.remove(hosted)
    this.#all.remove(id)
  }

  /** Whoever was waiting for one has lost their connection with the earlier daemon. */
  recover(): void {
    const left = this.#all.where(`ended_at IS NULL OR NOT json ->> 'isStored'`)
    for (const record of left) this.leave(record).catch(this.home.onError)
  }

  /** Called often. Notes which have ended, with the webhooks that tell so. */
  tick(): void {
    for (const record of this.#all.where('ended_at IS NULL')) {
      const { id, project, place, isBackground } = record
      const { state } = this.#isOrphan(place) ? ({ state: 'cancelled' } as const) : this.sourceOf(record).read()
      if (state === 'queued' || state === 'running') continue
      this.home.db.transaction(() => {
        this.#all.update(id, { endedAt: Date.now() })
        if (isBackground) this.parts.deliveries.add(project, `response.${state}`, { id })
      })
    }
  }

  /** Those of agents go with their sessions. */
  trim(): void {
    this.home.db.run('DELETE FROM responses WHERE ended_at < ? AND hosted_id IS NULL', Date.now() - this.#lifetimeMs)
  }

  get #lifetimeMs(): number {
    return Math.round(this.home.config().agents.responseDays * DAY_MS)
  }

  async #cancel(record: ResponseRecord): Promise<void> {
    if (!this.#isOrphan(record.place)) await this.sourceOf(record).cancel()
  }

  #isOrphan(place: Place): boolean {
    return 'ghostId' in place && !this.#ghostOf(place)
  }

  #ghostOf({ ghostId }: { ghostId: string }): Ghost | undefined {
    return this.home.ghosts.list({ project: '', ghostId })[0]
  }

  /** A ghost has one conversation, which goes on whichever response a request names. */
  async #askGhost(ghost: Ghost, { request, messages, previous }: Asking): Promise<() => Place> {
    const { id: ghostId, name } = ghost.identity
    const param = request.instructions ? 'instructions' : messages.some(isInstruction) && 'input'
    if (param)
      throw refusal(param, `${name} takes no instructions with a message.`, 'Its vault has them.', 'unsupported')
    if (previous && !('ghostId' in previous.place && previous.place.ghostId === ghostId)) throw anothers(previous)
    const { prompt: text, attachments } = about('input', () => promptOf(messages))
    const { id: messageId } = await ghost.accept({ text, attachments, mode: 'queue', variables: {} })
    return () => ({ ghostId, messageId })
  }

  /** After its latest response a session goes on. After any other it is forked, as it was then. */
  async #askAgent(
    { agent, environment }: Agent,
    { request, caller, messages, previous }: Asking,
  ): Promise<() => Place> {
    const { ledger, hosted } = this.parts
    if (agent.tools.length > 0)
      throw refusal('model', 'That agent has functions, which a response cannot call.', 'Use a session.', 'unsupported')
    const said = messages.filter((message) => !isInstruction(message))
    about('input', () => promptOf(said))
    const instructions = [agent.instructions, request.instructions, ...messages.filter(isInstruction).map(textOf)]
    const { model, commands } = agent
    const terms = { model, commands, instructions: instructions.filter(Boolean).join('\n\n') || null }

    if (previous && 'ghostId' in previous.place) throw anothers(previous)
    const origin = previous && 'hostedId' in previous.place ? previous.place : undefined
    const parent = origin && ledger.sessions.find(origin.hostedId)
    const draft = hosted.draft(changed(agent, {}), parent ? null : environment, caller, 'model')
    await hosted.requireAble(parent ?? draft.fields, caller, 'model', model)
    const own = {
      isForResponses: true,
      lifetimeMs: this.#lifetimeMs,
      origin,
      ...(parent && { harness: parent.harness }),
    }
    return () => {
      const goesOn = origin && request.store !== false && ledger.latestTurnOf(origin.hostedId)?.id === origin.turnId
      const hostedId = goesOn ? origin.hostedId : hosted.add({ ...draft, fields: { ...draft.fields, ...own } }).id
      return { hostedId, turnId: ledger.queue(hostedId, said, terms).id }
    }
  }
}

const anothers = ({ model }: ResponseRecord): HutchError =>
  refusal('previous_response_id', `That response is from ${model}.`, 'A ghost and an agent share no conversation.')

function messagesOf(input: ResponseRequest['input']): Message[] {
  if (typeof input === 'string') return saying(input)
  return input.flatMap((item) => {
    if (!('role' in item)) return []
    const { role, content } = item
    const type = role === 'assistant' ? 'output_text' : 'input_text'
    return { role, content: typeof content === 'string' ? [{ type, text: content }] : content }
  })
}
