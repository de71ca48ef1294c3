import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import { z } from 'zod'
import { type RunMessage, runBodySchema, runMessageSchema } from '../../protocol/api.js'
import type { Packet } from '../../protocol/packets.js'
import { fileEntrySchema, guestPathSchema } from '../../protocol/schemas.js'
import type { Core } from '../core.js'
import {
  answersJson,
  answersNothing,
  answersStream,
  byId,
  clientSignal,
  type Env,
  jsonBody,
  router,
  stream,
} from '../http.js'

/** The guest ends a command at its timeout. This is how much longer the host waits for word of that. */
const GRACE_MS = 10 * 60_000

const atPath = { params: byId, query: z.object({ path: guestPathSchema }) }

export function sandboxRoutes({ sandboxes }: Core): OpenAPIHono<Env> {
  const app = router()

  app.openapi(
    createRoute({
      method: 'get',
      path: '/sandboxes/{id}/entries',
      request: atPath,
      responses: answersJson('What a folder holds.', z.array(fileEntrySchema)),
    }),
    async (c) => {
      const sandbox = sandboxes.get(c.req.valid('param').id)
      return c.json(await sandbox.call('files.list', c.req.valid('query'), { signal: clientSignal(c) }))
    },
  )

  app.openapi(
    createRoute({
      method: 'get',
      path: '/sandboxes/{id}/file',
      request: atPath,
      responses: answersStream('packets', "A file's bytes.", z.null()),
    }),
    (c) =>
      stream<null>(c, 'packets', async ({ send, signal }) => {
        const sandbox = sandboxes.get(c.req.valid('param').id)
        await sandbox.call('files.read', c.req.valid('query'), { signal, onOutput: ({ body }) => send(null, body) })
      }),
  )

  app.openapi(
    createRoute({
      method: 'put',
      path: '/sandboxes/{id}/file',
      description: "The body is the file's bytes.",
      request: atPath,
      responses: answersNothing,
    }),
    async (c) => {
      const input = pieces(c.env.incoming.iterator({ destroyOnReturn: false }))
      const sandbox = sandboxes.get(c.req.valid('param').id)
      await sandbox.call('files.write', c.req.valid('query'), { input, signal: clientSignal(c) })
      return c.body(null, 204)
    },
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/sandboxes/{id}/commands',
      request: { params: byId, body: jsonBody(runBodySchema) },
      responses: answersStream('packets', "A command's output, and then its result.", runMessageSchema),
    }),
    (c) =>
      stream<RunMessage>(c, 'packets', async ({ send, signal }) => {
        const { stdinBase64 = '', ...request } = c.req.valid('json')
        const result = await sandboxes.get(c.req.valid('param').id).call('commands.run', request, {
          signal,
          timeoutMs: request.timeoutMs + GRACE_MS,
          input: pieces([Buffer.from(stdinBase64, 'base64')]),
          onOutput: ({ head, body }) => send(head, body),
        })
        await send(result)
      }),
  )

  return app
}

async function* pieces(chunks: AsyncIterable<Buffer> | Buffer[]): AsyncGenerator<Packet<null>> {
  const size = 128 * 1024
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += size) yield { head: null, body: chunk.subarray(at, at + size) }
  }
}
