// The news of all workers in one stream. Its ids hold a place in each worker's, so it resumes at any gateway.
import type { IncomingMessage } from 'node:http'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import { Hono } from 'hono'
import type { News } from '../../protocol/ghosts/feed-api.js'
import { outletOf } from '../../server/streams.js'
import type { Peer } from '../peer.js'
import { accepted, type Gateway, gather, type Keyed, Refusal, read, type Visit } from './visit.js'

const LOOK_MS = 500
const LOOKS_TO_A_PULSE = 30

type State = Extract<News, { type: 'state' }>

export async function* linesIn(reply: IncomingMessage): AsyncGenerator<string> {
  const lines = createInterface({ input: reply.on('error', () => {}) })
  reply.once('close', () => lines.close())
  try {
    yield* lines
  } finally {
    reply.destroy()
  }
}

async function* newsOf(
  c: Visit,
  peer: Peer,
  after: string,
  signal: AbortSignal,
): AsyncGenerator<[id: string, news: News]> {
  let id = ''
  for await (const line of linesIn(await accepted(await read(c, peer, `/v1/events?lastEventId=${after}`, signal)))) {
    if (line.startsWith('id: ')) id = line.slice(4)
    if (line.startsWith('data: ')) yield [id, JSON.parse(line.slice(6))]
  }
}

const joined = (states: State[]): State => ({
  type: 'state',
  address: 'owner',
  ghosts: states.flatMap(({ ghosts }) => ghosts).sort((a, b) => (a.name < b.name ? -1 : 1)),
  approvals: states.flatMap(({ approvals }) => approvals),
  unreadMail: states.reduce((sum, { unreadMail }) => sum + unreadMail, 0),
})

export function eventRoutes(gateway: Gateway): Hono<Keyed> {
  return new Hono<Keyed>().get('/v1/events', async (c) => {
    const headers = { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' }
    const { begin, write, signal } = outletOf(c, headers)
    const lastId = c.req.header('last-event-id') ?? c.req.query('lastEventId') ?? ''
    const places = new Map(
      [...lastId.matchAll(/\b([\da-f]{3})-(\d{1,15})\b/g)].map(([, worker = '', place = '']) => [worker, place]),
    )
    const send = (news: News): Promise<void> =>
      write(`id: ${[...places].map((pair) => pair.join('-')).join('.')}\ndata: ${JSON.stringify(news)}\n\n`)

    /** A worker that has no place yet is followed from the moment of its state. */
    async function wholeState(): Promise<State> {
      const states = await gather(c, gateway, async (peer) => {
        for await (const [id, state] of newsOf(c, peer, '', signal)) {
          if (!places.has(peer.prefix)) places.set(peer.prefix, id)
          return [state as State]
        }
        return []
      })
      return joined(states.flat())
    }

    const following = new Set<Peer>()
    async function follow(peer: Peer): Promise<void> {
      following.add(peer)
      try {
        for await (const [id, news] of newsOf(c, peer, places.get(peer.prefix) ?? '', signal)) {
          // A copy of a mail is no news: the worker that it was sent on tells of it.
          const shown =
            news.type === 'state'
              ? await wholeState()
              : news.type === 'mail' && !news.mail.id.startsWith(peer.prefix)
                ? undefined
                : news
          places.set(peer.prefix, id)
          if (shown) await send(shown)
        }
      } catch (error) {
        if (error instanceof Refusal && error.status === 401) c.env.outgoing.destroy()
      }
      following.delete(peer)
    }

    if (places.size === 0) await send(await wholeState())
    begin()
    for (let look = 1; !signal.aborted; look++) {
      for (const peer of gateway.cluster.up) if (!following.has(peer)) void follow(peer)
      if (look % LOOKS_TO_A_PULSE === 0) c.env.outgoing.write(':\n\n')
      await sleep(LOOK_MS)
    }
    return RESPONSE_ALREADY_SENT
  })
}
