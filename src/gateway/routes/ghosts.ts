// Ghosts, which are found by name, and their mail.
import { Hono } from 'hono'
import * as z from 'zod'
import { HutchError } from '../../protocol/errors.js'
import { ghostNameSchema, type RemovedGhost } from '../../protocol/ghosts/ghost-api.js'
import type { Mail } from '../../protocol/ghosts/mail-api.js'
import { validated } from '../../server/http.js'
import { dropOrphanedKeys } from '../chores.js'
import { Attempts, claim, homeOf, ofGhost } from '../claims.js'
import type { Peer } from '../peer.js'
import { peerFor } from './by-id.js'
import { distinct } from './lists.js'
import {
  accepted,
  ask,
  type Gateway,
  gather,
  give,
  type Keyed,
  pathOf,
  peek,
  read,
  sendTo,
  type Visit,
} from './visit.js'
import { imageNamed, place, placeFor } from './work.js'

const settings = z.object({ template: z.string().optional() })

export function ghostRoutes(gateway: Gateway): Hono<Keyed> {
  const { cluster, images } = gateway
  const app = new Hono<Keyed>().basePath('/v1')

  const attempts = new Attempts(cluster)
  const home = async (c: Visit): Promise<Peer> => (await homeOf(cluster, c.req.param('name') ?? '')) ?? cluster.any

  app.post('/ghosts', async (c) => {
    // No worker gets a spawn whose name has not been claimed.
    const { name } = validated(z.object({ name: ghostNameSchema }), await peek(c, { name: z.unknown() }))
    const template = await imageNamed(gateway, c, 'template', (await peek(c, { settings })).settings?.template)
    attempts.admit(c.var.key.project, name)
    return place(gateway, c, await claim(cluster, ofGhost(name), () => placeFor(gateway, template)), template)
  })

  // These give it a new sandbox, which is to be of its template's latest version.
  app.on(['POST', 'PUT'], '/ghosts/:name/:action{settings|upgrade|sessions}', async (c) => {
    const [peer, body] = [await home(c), await peek(c, { settings })]
    const info = await peer.jsonIn<{ settings?: z.output<typeof settings> }>(
      await read(c, peer, `/v1/ghosts/${encodeURIComponent(c.req.param('name'))}`),
    )
    const template =
      info.settings && (await imageNamed(gateway, c, 'template', body.settings?.template ?? info.settings.template))
    if (template) await images.bring(template, peer)
    return sendTo(c, peer)
  })

  app.post('/ghosts/:name/merge', async (c) => {
    const [peer, { source = '' }] = [await home(c), await peek(c, { source: z.string() })]
    await cluster.refresh()
    const isOwn = (one: Peer, name: string): unknown =>
      one.status?.ghosts.some((ghost) => ghost.project === c.var.key.project && ofGhost(ghost.name) === ofGhost(name))
    if (!isOwn(peer, c.req.param('name')) || !cluster.all.some((one) => one !== peer && isOwn(one, source)))
      return sendTo(c, peer)
    throw new HutchError(
      'unsupported',
      'The two ghosts are on different workers, and cannot be merged.',
      'Copy the files with "hutch ghost vault", or in the app.',
    )
  })

  app.delete('/ghosts/:name', async (c) => {
    const reply = await ask(c, await home(c))
    await cluster.refresh().then(() => dropOrphanedKeys(cluster))
    return give(c, reply)
  })

  app.all('/ghosts/:name/*', async (c) => sendTo(c, await home(c)))

  // By its name, or by its id.
  app.all('/trash/:name/*', async (c) => {
    const [reference, { as }] = [c.req.param('name'), await peek(c, { as: ghostNameSchema })]
    const peer = (await homeOf(cluster, reference)) ?? (await cluster.peerOf(reference)) ?? cluster.any
    const removed = await peer.jsonIn<RemovedGhost[]>(await accepted(await read(c, peer, '/v1/trash')))
    const found =
      removed.find(({ name }) => ofGhost(name) === ofGhost(reference)) ??
      removed.find(({ id }) => id.startsWith(reference.trim().toLowerCase()))
    const name = found && (as ?? found.name)
    if (c.req.method === 'POST' && name) attempts.admit(c.var.key.project, name)
    if (c.req.method === 'POST' && name && (await claim(cluster, ofGhost(name), () => peer)) !== peer)
      throw new HutchError('conflict', `The name ${name} is taken on another worker.`, 'Choose another name.')
    return sendTo(c, peer)
  })

  // To where the mail that it answers is, or else its first ghost. That worker has to know of the others.
  app.post('/mail', async (c) => {
    const { replyTo, to: [first] = [] } = await peek(c, { replyTo: z.string(), to: z.array(z.string()) })
    await cluster.refresh().then(() => cluster.refresh())
    return sendTo(c, (replyTo ? await cluster.peerOf(replyTo) : first && (await homeOf(cluster, first))) || cluster.any)
  })

  app.get('/mail', async (c) => {
    const { of, limit = 50 } = c.req.query()
    if (of !== undefined) return sendTo(c, (await homeOf(cluster, of)) ?? cluster.any)
    // The worker that a mail was sent on has the owner's mark.
    const own = async (peer: Peer): Promise<Mail[]> =>
      (await peer.jsonIn<Mail[]>(await accepted(await read(c, peer, pathOf(c))))).filter(({ id }) =>
        id.startsWith(peer.prefix),
      )
    const all = (await gather(c, gateway, own)).flat()
    return c.json(all.sort((a, b) => b.sentAt.localeCompare(a.sentAt)).slice(0, Number(limit)))
  })

  // A worker has those mails of a thread that its ghosts have a part in, so each is asked by every mail that is known.
  app.get('/mail/:id/thread', async (c) => {
    const first = await peerFor(gateway, c)
    let mails = await first.jsonIn<Mail[]>(await accepted(await read(c, first, pathOf(c))))
    const rest = new Set(cluster.up.filter((peer) => peer !== first))
    for (let asked = 0; asked < mails.length && rest.size > 0; asked++) {
      for (const peer of rest) {
        const found = await peer.jsonIn<Mail[] | object>(await read(c, peer, `/v1/mail/${mails[asked]?.id}/thread`))
        if (!Array.isArray(found)) continue
        rest.delete(peer)
        mails = distinct([...mails, ...found], ({ id }) => id)
      }
    }
    return c.json(mails.sort((a, b) => a.sentAt.localeCompare(b.sentAt)))
  })

  return app
}
