// Templates by their names and tags.
import { Hono } from 'hono'
import * as z from 'zod'
import { HutchError } from '../../../protocol/errors.js'
import { inline } from '../../../protocol/plain-text.js'
import type { Template } from '../../../sandboxes/factory.js'
import { Sandbox } from '../../../sandboxes/sandbox.js'
import type { Env } from '../../http.js'
import { type Adapter, bodyOf } from '../adapter.js'
import { joined, ownNameOf, parseReference, referenceTo, validName } from '../names.js'

export const tagsSchema = z.array(z.string().trim().toLowerCase().min(1).max(64)).max(16)

const nameSchema = z.string().max(256)

const buildIdOf = ({ notes }: Adapter, { root, version }: Template): string =>
  (root instanceof Sandbox && notes.of(root).buildId) || version

/** Gives a template further names, each of which is a copy. Returns the id of its build. */
export async function tag(
  adapter: Adapter,
  own: string,
  names: string[],
  project: string,
  id?: string,
): Promise<string> {
  const { catalogue, notes } = adapter
  const buildId = id ?? buildIdOf(adapter, catalogue.find(own, project))
  for (const name of names) {
    if (name !== own) await catalogue.copy(own, name, project)
    const { root } = catalogue.find(name, project)
    if (root instanceof Sandbox) notes.update(root, { buildId })
  }
  return buildId
}

export function templateRoutes(adapter: Adapter): Hono<Env> {
  const { catalogue, sandboxes } = adapter
  const app = new Hono<Env>()

  /** The one that has this tag, or with no tag all that have the name. */
  function versionsOf(text: string, project: string): Template[] {
    const reference = parseReference(text)
    const found = catalogue
      .all(project)
      .filter(({ name }) => name === joined(reference) || (!reference.tag && referenceTo(name).name === reference.name))
    if (found.length > 0) return found
    throw new HutchError('not_found', `There is no template "${inline(text)}".`, 'Build it first.')
  }

  app.get('/templates/aliases/:alias', (c) => {
    const [template] = versionsOf(c.req.param('alias'), c.var.caller.project)
    return c.json({ templateID: referenceTo(template?.name ?? '').name, public: false })
  })

  app.get('/templates/:id/tags', (c) =>
    c.json(
      versionsOf(c.req.param('id'), c.var.caller.project).map((template) => ({
        tag: referenceTo(template.name).tag,
        buildID: buildIdOf(adapter, template),
        createdAt: catalogue.describe(template).createdAt ?? new Date(0),
      })),
    ),
  )

  app.post('/templates/tags', async (c) => {
    const { target, tags } = await bodyOf(c, z.object({ target: nameSchema, tags: tagsSchema }))
    const names = tags.map((one) => validName({ ...parseReference(target), tag: one }))
    return c.json({ tags, buildID: await tag(adapter, ownNameOf(target), names, c.var.caller.project) }, 201)
  })

  app.delete('/templates/tags', async (c) => {
    const { name, tags } = await bodyOf(c, z.object({ name: nameSchema, tags: tagsSchema }))
    const { project } = c.var.caller
    const doomed = versionsOf(name, project).filter((template) => tags.includes(referenceTo(template.name).tag))
    for (const template of doomed) await catalogue.remove(template.name, project)
    return c.body(null, 204)
  })

  // To E2B, a snapshot is a template.
  app.delete('/templates/:id', async (c) => {
    const [id, { project }] = [c.req.param('id'), c.var.caller]
    const snapshot = sandboxes.copies.lookUpSnapshot(ownNameOf(id), project)
    if (snapshot) await sandboxes.registry.remove(snapshot)
    else for (const { name } of versionsOf(id, project)) await catalogue.remove(name, project)
    return c.body(null, 204)
  })

  return app
}
