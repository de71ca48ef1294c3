// What a gateway asks of a worker. It is no part of the public API.
import { setTimeout as sleep } from 'node:timers/promises'
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import { Hono } from 'hono'
import * as z from 'zod'
import { orderOf } from '../../builds/order.js'
import { parcelSchema, rosterSchema } from '../../protocol/cluster-api.js'
import { HutchError } from '../../protocol/errors.js'
import type { TransferPart } from '../../protocol/file-schemas.js'
import type { Packet } from '../../protocol/packets.js'
import { nameSchema } from '../../protocol/schemas.js'
import { Sandbox } from '../../sandboxes/sandbox.js'
import { LOCAL_PROJECT } from '../../store/projects.js'
import { bearerOf } from '../access.js'
import type { Core } from '../core.js'
import { clientSignal, type Env, validated } from '../http.js'
import { isToken } from '../ports/token.js'
import { removeProject } from '../projects.js'
import { outletOf } from '../streams.js'
import type { Worker } from './worker.js'

const ofTemplate = z.object({ project: nameSchema, name: nameSchema })

export function workerRoutes(core: Core, worker: Worker, secret: string): Hono<Env> {
  const { catalogue, builder, sandboxes, ghosts } = core
  const app = new Hono<Env>().basePath('/cluster')

  app.use((c, next) => {
    if (isToken(bearerOf(c.req.header('authorization')), secret)) return next()
    throw new HutchError('unauthorized', "That is not this worker's HUTCH_CLUSTER_SECRET.", 'Give both the same.')
  })

  app.put('/roster', async (c) => {
    await worker.follow(validated(rosterSchema, await c.req.json()))
    return c.json(worker.status)
  })

  app.put('/mail/:from', async (c) => {
    ghosts.post.accept(validated(parcelSchema, await c.req.json()), c.req.param('from'))
    return c.body(null, 204)
  })

  app.delete('/outbox/:seq{\\d+}', (c) => {
    ghosts.post.courier.settle(Number(c.req.param('seq')))
    return c.body(null, 204)
  })

  app.delete('/projects/:name', async (c) => {
    await removeProject(core, c.req.param('name'))
    return c.body(null, 204)
  })

  app.get('/templates/:project/:name', async (c) => {
    const { project, name } = validated(ofTemplate, c.req.param())
    const template = catalogue.find(name, project)
    const { version, createdAt } = catalogue.describe(template)
    const { write, signal } = outletOf(c, { 'x-hutch-version': version, 'x-hutch-made-at': createdAt ?? '' })
    const archive = await sandboxes.registry.borrowing(() =>
      catalogue.export(template, { ...c.env.door, project: LOCAL_PROJECT }, { signal, onProgress() {} }),
    )
    for await (const bytes of archive) await write(bytes)
    c.env.outgoing.end()
    return RESPONSE_ALREADY_SENT
  })

  // The copy keeps the version and the time of the original, by which the two are known to be the same.
  app.put('/templates/:project/:name', async (c) => {
    const { project, name } = validated(ofTemplate, c.req.param())
    const stamp = validated(
      z.object({ 'x-hutch-version': z.string(), 'x-hutch-made-at': z.iso.datetime() }),
      c.req.header(),
    )
    const [key, madeAt] = [`${project}/${name}`, Date.parse(stamp['x-hutch-made-at'])]
    const signal = clientSignal(c)
    // Another gateway may be bringing the same one, or have brought a later one.
    while (worker.arriving.has(key)) await sleep(100, undefined, { signal })
    const held = catalogue.lookUp(name, project)?.root
    if (held instanceof Sandbox && held.record.createdAt >= madeAt) return c.body(null, 204)
    worker.arriving.add(key)
    try {
      const dockerfile = { name: 'The copy', text: 'FROM oci-archive:image.tar' }
      const order = orderOf(
        { type: 'build', dockerfile, name, fallbackName: name, isImport: true },
        asFolder(c.env.incoming),
      )
      await builder.build(order, { ...c.env.door, project }, { signal, onProgress() {} })
      const { root } = catalogue.find(name, project)
      if (root instanceof Sandbox)
        root.stored.update({
          templateVersion: stamp['x-hutch-version'],
          createdAt: madeAt,
        })
    } finally {
      worker.arriving.delete(key)
    }
    return c.body(null, 204)
  })

  return app
}

async function* asFolder(archive: AsyncIterable<Buffer>): AsyncGenerator<Packet<TransferPart>> {
  const body = Buffer.alloc(0)
  yield { head: { type: 'directory', path: '', mode: 0o755 }, body }
  yield { head: { type: 'file', path: 'image.tar', mode: 0o644, mtimeMs: 0, more: true }, body }
  for await (const bytes of archive) yield { head: { type: 'data', more: true }, body: bytes }
  yield { head: { type: 'data', more: false }, body }
}
