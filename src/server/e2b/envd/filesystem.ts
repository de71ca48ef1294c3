import { Hono } from 'hono'
import * as z from 'zod'
import { HutchError } from '../../../protocol/errors.js'
import { recoding } from '../failures.js'
import { entryAt, entryOf } from './entries.js'
import { unary } from './rpc.js'
import { type Inside, offering, pathSchema, placeOf } from './visit.js'

const ofPath = z.object({ path: pathSchema })

export function filesystemRoutes(): Hono<Inside> {
  const app = new Hono<Inside>().basePath('/filesystem.Filesystem')

  app.post(
    '/Stat',
    unary(ofPath, async ({ path }, c, signal) => ({
      entry: await entryAt(offering(c, 'readOnlyFiles'), placeOf(c, path).at, signal),
    })),
  )

  app.post(
    '/ListDir',
    unary(ofPath.extend({ depth: z.number().int().min(0).default(1) }), async ({ path, depth }, c, signal) => {
      const request = { ...placeOf(c, path).at, depth: Math.min(depth || 1, 64) }
      return { entries: (await offering(c, 'readOnlyFiles').call('files.inspect', request, { signal })).map(entryOf) }
    }),
  )

  app.post(
    '/MakeDir',
    unary(ofPath, async ({ path }, c, signal) => {
      const [sandbox, { at, owner }] = [offering(c, 'files'), placeOf(c, path)]
      // A client takes a conflict for a folder that is there, and this one is about a file.
      const isNew = await sandbox
        .call('files.mkdir', { ...at, owner }, { signal })
        .catch(recoding('conflict', 'invalid_argument'))
      if (isNew) return { entry: await entryAt(sandbox, at, signal) }
      throw new HutchError('conflict', 'The folder is there already.', 'Use it.')
    }),
  )

  app.post(
    '/Move',
    unary(z.object({ source: pathSchema, destination: pathSchema }), async ({ source, destination }, c, signal) => {
      const [sandbox, from, { at: to, owner }] = [offering(c, 'files'), placeOf(c, source).at, placeOf(c, destination)]
      await sandbox.call('files.move', { ...from, to: to.path, owner }, { signal })
      return { entry: await entryAt(sandbox, to, signal) }
    }),
  )

  app.post(
    '/Remove',
    // An empty path would be the working folder.
    unary(z.object({ path: pathSchema.unwrap().min(1) }), async ({ path }, c, signal) => {
      await offering(c, 'files').call('files.remove', placeOf(c, path).at, { signal })
      return {}
    }),
  )

  return app
}
