// Reading and writing files, with a token or by a signed URL.
import { on } from 'node:events'
import { posix } from 'node:path'
import { PassThrough, type Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import { Hono } from 'hono'
import { getMimeType } from 'hono/utils/mime'
import * as z from 'zod'
import { HutchError } from '../../../protocol/errors.js'
import { toPackets } from '../../../protocol/packets.js'
import { clientSignal, validated } from '../../http.js'
import { outletOf } from '../../streams.js'
import { textOf } from '../failures.js'
import { METADATA_PREFIX } from './entries.js'
import { type Inside, offering, pathSchema, placeOf, type Visit } from './visit.js'

const METADATA_HEADER = 'x-metadata-'

/** ext4 keeps all of a file's attributes in one block. */
const metadataSchema = z
  .record(z.string().min(1).max(200), z.string())
  .refine((metadata) => JSON.stringify(metadata).length <= 2048, "A file's metadata has 2 KiB at most")

const MALFORMED = new HutchError('invalid_argument', 'The upload was cut off or malformed.', 'Send it again.')

type Upload = [path: string, content: Readable]

/** A guest's file is served from the daemon's own origin, where it must never be a page or a script that runs. */
const headersFor = (path: string): Record<string, string> => ({
  'content-type': getMimeType(path)?.replace('javascript', 'plain') ?? 'application/octet-stream',
  'content-disposition': `attachment; filename*=UTF-8''${encodeURIComponent(posix.basename(path).toWellFormed()).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`)}`,
  'content-security-policy': "sandbox; default-src 'none'",
  'x-content-type-options': 'nosniff',
  'access-control-allow-origin': '*',
})

export function contentRoutes(): Hono<Inside> {
  const app = new Hono<Inside>()

  app.get('/files', async (c) => {
    const path = validated(pathSchema, c.req.query('path'))
    const { write, begin, signal } = outletOf(c, headersFor(path))
    const options = { signal, timeoutMs: 0, onOutput: ({ body }: { body: Buffer }) => write(body) }
    await offering(c, 'readOnlyFiles').call('files.read', placeOf(c, path).at, options)
    begin()
    c.env.outgoing.end()
    return RESPONSE_ALREADY_SENT
  })

  app.post('/files', async (c) => {
    const [sandbox, signal, metadata] = [offering(c, 'files'), clientSignal(c), metadataIn(c)]
    const attributes = Object.fromEntries(
      Object.entries(metadata).map(([key, value]) => [METADATA_PREFIX + key, value]),
    )
    const written: object[] = []
    try {
      for await (const [given, content] of uploadsIn(c)) {
        const { at, owner } = placeOf(c, validated(pathSchema, given))
        await sandbox.call(
          'files.write',
          { ...at, owner, attributes },
          { signal, timeoutMs: 0, input: toPackets(whole(content)) },
        )
        const { name, path } = await sandbox.call('files.stat', at, { signal })
        written.push({ name, path, type: 'file', metadata })
      }
    } catch (error) {
      // Or the client could not finish sending, and would never read the answer.
      c.env.incoming.unpipe().resume()
      if (HutchError.from(error).code !== 'limit_exceeded') throw error
      return c.json({ code: 507, message: textOf(HutchError.from(error)) }, 507)
    }
    return c.json(written)
  })

  return app
}

function metadataIn(c: Visit): Record<string, string> {
  const headers = Object.entries(c.req.header()).filter(([name]) => name.startsWith(METADATA_HEADER))
  return validated(
    metadataSchema,
    Object.fromEntries(headers.map(([name, value]) => [name.slice(METADATA_HEADER.length), value])),
  )
}

/** The body, or each part of a form. Each must be read before the next comes. */
async function* uploadsIn(c: Visit): AsyncGenerator<Upload> {
  const { path } = c.req.query()
  const { 'content-type': type = '', 'content-encoding': encoding = 'identity' } = c.req.header()
  if (!['identity', 'gzip'].includes(encoding))
    throw new HutchError('invalid_argument', 'The upload is in an encoding other than gzip.', 'Send it plain.')
  const body = c.env.incoming.pipe(encoding === 'gzip' ? createGunzip() : new PassThrough()).on('error', () => {})
  if (!/^multipart\//i.test(type)) return yield [path ?? '', body]

  const { Busboy } = await import('@fastify/busboy')
  const over = new AbortController()
  try {
    const form = new Busboy({ headers: { 'content-type': type }, preservePath: true, limits: { fields: 0 } })
    let latest: Readable | undefined
    const fail = (): void => {
      latest?.destroy(MALFORMED)
      over.abort(MALFORMED)
    }
    const files = on(form, 'file', { signal: AbortSignal.any([over.signal, clientSignal(c)]), close: ['finish'] })
    form.on('error', fail).on('file', (_, content) => {
      latest = content.on('error', () => {})
    })
    body.on('error', fail).pipe(form)
    for await (const [, content, name] of files) yield [path || name, content]
  } catch (error) {
    throw error instanceof HutchError ? error : MALFORMED
  }
}

async function* whole(content: Readable): AsyncGenerator<Buffer> {
  try {
    yield* content
  } catch {
    throw MALFORMED
  }
}
