// A session's files on their way in and out. The client reads and writes the owner's folder; the daemon never does.
import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import { z } from 'zod'
import { type ChangeContent, changeContentSchema, diffSchema } from '../../protocol/api.js'
import { HutchError } from '../../protocol/errors.js'
import { decodePackets, PACKETS_TYPE, type Packet } from '../../protocol/packets.js'
import { type SourcePart, sourcePartSchema } from '../../protocol/schemas.js'
import { MAX_FILE_BYTES } from '../../protocol/workspace.js'
import type { Core } from '../core.js'
import { answersJson, answersNothing, answersStream, byId, clientSignal, type Env, router, stream } from '../http.js'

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
      const files = sourceParts(c.env.incoming.iterator({ destroyOnReturn: false }))
      await sessions.get(c.req.param('id')).load(files, clientSignal(c))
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
    async (c) => c.json(await sessions.get(c.req.valid('param').id).diff(clientSignal(c))),
  )

  app.openapi(
    createRoute({
      method: 'get',
      path: '/sessions/{id}/diffs/{diffId}/content',
      request: ofDiff,
      responses: answersStream('packets', 'Both versions of each changed file.', changeContentSchema),
    }),
    (c) =>
      stream<ChangeContent>(c, 'packets', async ({ send }) => {
        const { id, diffId } = c.req.valid('param')
        const { diffs } = sessions.get(id)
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
      const { id, diffId } = c.req.valid('param')
      sessions.get(id).diffs.markApplied(diffId)
      return c.body(null, 204)
    },
  )

  return app
}

async function* sourceParts(body: AsyncIterable<Buffer>): AsyncGenerator<Packet<SourcePart>> {
  try {
    for await (const packet of decodePackets(body, { headBytes: 4 * 1024 * 1024, bodyBytes: MAX_FILE_BYTES })) {
      yield { head: sourcePartSchema.parse(packet.head), body: packet.body }
    }
  } catch (thrown) {
    const { code } = HutchError.from(thrown)
    if (code === 'limit_exceeded') throw thrown
    throw new HutchError('invalid_argument', 'The source copy was cut off or malformed.', 'Open the session again.')
  }
}
