// Templates and snapshots, in Hutch's API and in E2B's.
import { Hono } from 'hono'
import type { NamedImage } from '../../protocol/cluster-api.js'
import type { TemplateInfo } from '../../protocol/template-api.js'
import { ownNameOf } from '../../server/e2b/names.js'
import { has } from '../images.js'
import type { Peer } from '../peer.js'
import { builderAmong } from '../placement.js'
import { distinct, listsOf } from './lists.js'
import { ask, type Gateway, give, type Keyed, sendTo, type Visit } from './visit.js'
import { imageNamed } from './work.js'

export function templateRoutes(gateway: Gateway): Hono<Keyed> {
  const { cluster, images } = gateway
  const app = new Hono<Keyed>()

  const templatesOf = (c: Visit): NamedImage[] =>
    images.latest(c.var.key.project).filter(({ kind }) => kind === 'template')

  async function builder(c: Visit): Promise<Peer> {
    await cluster.refresh()
    return builderAmong(cluster.up, templatesOf(c), c.var.key.project)
  }

  app.get('/v1/templates', async (c) => {
    await cluster.refresh()
    const isLatest = ({ builtIn, name, createdAt }: TemplateInfo): boolean =>
      builtIn || templatesOf(c).some((one) => one.name === name && one.madeAt === Date.parse(createdAt ?? ''))
    const all = distinct((await listsOf<TemplateInfo>(c, gateway)).filter(isLatest), ({ name }) => name)
    return c.json(
      all.sort((a, b) => Number(b.builtIn) - Number(a.builtIn) || (a.builtIn ? 0 : a.name.localeCompare(b.name))),
    )
  })

  app.on('POST', ['/v1/templates', '/v3/templates'], async (c) => {
    const peer = await builder(c)
    for (const template of templatesOf(c)) await images.bring(template, peer)
    return sendTo(c, peer)
  })

  app.all('/v1/:kind{templates|snapshots}/:name/*', async (c) => {
    const image = await imageNamed(
      gateway,
      c,
      c.req.param('kind') === 'templates' ? 'template' : 'snapshot',
      c.req.param('name'),
    )
    if (!image) return sendTo(c, cluster.any)
    if (c.req.method !== 'DELETE') return sendTo(c, images.holderOf(image))
    await images.remove(image)
    return c.body(null, 204)
  })

  app.on(['GET', 'POST'], ['/templates/:name/builds/:id/status', '/v2/templates/:name/builds/:id'], async (c) =>
    sendTo(c, (await cluster.peerOf(c.req.param('id'))) ?? cluster.any),
  )

  // One such request can remove several tags, so the worker decides which, and the others follow.
  app.delete('/templates/:name', async (c) => {
    const snapshot = await imageNamed(gateway, c, 'snapshot', ownNameOf(c.req.param('name')))
    const peer = snapshot ? images.holderOf(snapshot) : await builder(c)
    const before = images.latest(c.var.key.project).filter((image) => has(peer, image))
    const reply = await ask(c, peer)
    await cluster.refresh()
    for (const image of before) if (!has(peer, image)) await images.remove(image)
    return give(c, reply)
  })

  app.all('/templates/*', async (c) => sendTo(c, await builder(c)))

  return app
}
