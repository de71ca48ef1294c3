// What the adapter's routes share.
import type { Context } from 'hono'
import type * as z from 'zod'
import { HutchError } from '../../protocol/errors.js'
import type { Job } from '../../templates/image-cache.js'
import type { Core } from '../core.js'
import { type Env, validated } from '../http.js'
import type { Notes } from './notes.js'
import type { Passes } from './passes.js'

export interface Adapter extends Core {
  notes: Notes
  passes: Passes
}

/** A client gives up after a minute, and a template's first use may take longer. Its next try then finds that done. */
export const UNWATCHED: Job = { signal: new AbortController().signal, onProgress() {} }

export const MAX_MESSAGE_BYTES = 32 * 2 ** 20

export const TOO_LARGE = new HutchError('limit_exceeded', 'A message has 32 MiB at most.', 'Send less at once.')

/** What is left unread stays so, for an error to be answered first. */
export const chunksIn = (c: Pick<Context<Env>, 'env'>): AsyncIterable<Buffer> =>
  c.env.incoming.iterator({ destroyOnReturn: false })

export async function bodyOf<Body>(c: Pick<Context<Env>, 'env'>, schema: z.ZodType<Body>): Promise<Body> {
  const chunks: Buffer[] = []
  let length = 0
  for await (const chunk of chunksIn(c)) {
    length += chunk.length
    if (length > MAX_MESSAGE_BYTES) throw TOO_LARGE
    chunks.push(chunk)
  }
  return messageOf(Buffer.concat(chunks), schema)
}

/** Some clients write null for a field that they leave out. */
export function messageOf<Message>(bytes: Buffer, schema: z.ZodType<Message>): Message {
  let json: unknown
  try {
    json = JSON.parse(bytes.toString() || '{}', (_, value) => value ?? undefined)
  } catch {
    throw new HutchError('invalid_argument', 'The request is not JSON.', 'Use the JSON codec, with no compression.')
  }
  return validated(schema, json ?? {})
}
