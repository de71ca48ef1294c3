// A session's files on their way in and out. The client reads and writes the owner's folder; the daemon never does.
import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import * as z from 'zod'
import { type ChangeContent, changeContentSchema, diffSchema } from '../../protocol/diff-api.js'
import { PACKETS_TYPE } from '../../protocol/packets.js'
import { errorSchema, sourcePartSchema } from '../../protocol/schemas.js'
import { MAX_FILE_BYTES } from '../../protocol/workspace.js'
import type { Core } from '../core.js'
import { answersJson, answersNothing, byId, clientSignal, type Env, jsonBody, packetsIn, router } from '../http.js'
import { answersStream, stream } from '../streams.js'
import { ownSession } from './sessions.js'

const ofDiff = { params: byId.extend({ diffId: z.string().max(100) }) }

export function sessionFileRoutes({ sessions }: Core): OpenAPIHono<Env> {
  const app = router()

  app.openapi(
    createRoute({
      method: 'put',
      path: '/sessions/{id}/source',
      request: { params: byId, body: { content: { [PACKETS_TYPE]: { schema: sourcePartSchema } } } },
      responses: answersNothing,
    }),
    async (c) => {
      const files = packetsIn(c, sourcePartSchema, { headBytes: 4 * 1024 * 1024, bodyBytes: MAX_FILE_BYTES })
      await ownSession(sessions, c).load(files, clientSignal(c))
      return c.body(null, 204)
    },
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/sessions/{id}/diffs',
      request: { params: byId },
      responses: answersJson('What has changed since the baseline.', diffSchema),
    }),
    async (c) => c.json(await ownSession(sessions, c).diff(clientSignal(c))),
  )

  app.openapi(
    createRoute({
      method: 'get',
      path: '/sessions/{id}/diffs/{diffId}/content',
      request: ofDiff,
      responses: answersStream('Both versions of each changed file.', changeContentSchema),
    }),
    (c) =>
      stream<ChangeContent>(c, async ({ send }) => {
        const { diffId } = c.req.valid('param')
        const { diffs } = ownSession(sessions, c).workspace
        for (const change of diffs.pending(diffId)) {
          const [before, after] = [diffs.side(change.before), diffs.side(change.after)]
          const bytes = Buffer.concat([before, after].flatMap((side) => (side ? [side.bytes] : [])))
          await send({ ...change, beforeBytes: before?.bytes.length ?? 0 }, bytes)
        }
      }),
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/sessions/{id}/diffs/{diffId}/applied',
      description: 'Advances the baseline past this diff.',
      request: ofDiff,
      responses: answersNothing,
    }),
    (c) => {
      const { diffId } = c.req.valid('param')
      const {
        workspace: { diffs },
        sandbox,
        info,
      } = ownSession(sessions, c)
      const detail = { dir: info.dir, files: diffs.pending(diffId).length }
      diffs.markApplied(diffId)
      sandbox.audit({ kind: 'apply', target: diffId, verdict: 'allowed', rule: 'owner', detail })
      return c.body(null, 204)
    },
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/sessions/{id}/diffs/{diffId}/refused',
      description: 'Records that the client did not apply this diff, and why.',
      request: { ...ofDiff, body: jsonBody(errorSchema.pick({ code: true })) },
      responses: answersNothing,
    }),
    (c) => {
      const { sandbox, info } = ownSession(sessions, c)
      const [target, rule] = [c.req.valid('param').diffId, c.req.valid('json').code]
      sandbox.audit({ kind: 'apply', target, verdict: 'denied', rule, detail: { dir: info.dir } })
      return c.body(null, 204)
    },
  )

  return app
}
