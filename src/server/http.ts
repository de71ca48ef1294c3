// What the routes share: how bodies are declared, and how a response is streamed.
import { once } from 'node:events'
import type { HttpBindings } from '@hono/node-server'
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import { OpenAPIHono } from '@hono/zod-openapi'
import type { Context } from 'hono'
import { z } from 'zod'
import { abortError, HutchError } from '../protocol/errors.js'
import { encodePacket, PACKETS_TYPE } from '../protocol/packets.js'
import { inline } from '../protocol/plain-text.js'
import { errorSchema } from '../protocol/schemas.js'

export type Env = { Bindings: HttpBindings }

const LINES_TYPE = 'application/x-ndjson'

export function router(): OpenAPIHono<Env> {
  return new OpenAPIHono<Env>({
    defaultHook(result) {
      const issue = result.success ? undefined : result.error.issues[0]
      if (!issue) return
      const message = inline(`${issue.path.join('.') || 'The request'}: ${issue.message}`)
      throw new HutchError('invalid_argument', message, 'Correct it and try again.')
    },
  })
}

export const byId = z.object({ id: z.string().max(100) })

const content = <Type extends string, Schema extends z.ZodType>(type: Type, schema: Schema) =>
  ({ [type]: { schema } }) as Record<Type, { schema: Schema }>

export const jsonBody = <Schema extends z.ZodType>(schema: Schema) => ({
  required: true,
  content: content('application/json', schema),
})

export const answersJson = <Schema extends z.ZodType>(description: string, schema: Schema) => ({
  200: { description, content: content('application/json', schema) },
})

export const answersNothing = { 204: { description: 'Done.' } }

/** A stream's messages are `{ data }`, and its last is `{ end: true }` or `{ error }`. */
export function answersStream(format: keyof typeof FORMATS, description: string, data: z.ZodType) {
  const message = z.union([z.object({ data }), z.object({ end: z.literal(true) }), z.object({ error: errorSchema })])
  return { 200: { description, content: { [FORMATS[format].type as string]: { schema: message } } } }
}

const FORMATS = {
  lines: { type: LINES_TYPE, encode: (head: unknown): string => `${JSON.stringify(head)}\n` },
  /** For streams with bytes beside their JSON. */
  packets: { type: PACKETS_TYPE, encode: encodePacket },
}

export interface Sink<Data> {
  /** Resolves when the client can take more. */
  send(data: Data, body?: Buffer): Promise<void>
  /** Aborts when the client goes away. */
  signal: AbortSignal
}

/** Aborts when the connection of this request closes. */
export function clientSignal(c: Context<Env>): AbortSignal {
  const gone = new AbortController()
  if (c.env.outgoing.closed) gone.abort()
  c.env.outgoing.once('close', () => gone.abort())
  return gone.signal
}

export async function stream<Data>(
  c: Context<Env>,
  format: keyof typeof FORMATS,
  produce: (sink: Sink<Data>) => Promise<void>,
): Promise<Response> {
  const { outgoing } = c.env
  const { type, encode } = FORMATS[format]
  const signal = clientSignal(c)
  outgoing.writeHead(200, { 'content-type': type }).flushHeaders()
  const send = async (data: Data, body?: Buffer): Promise<void> => {
    if (signal.aborted) throw abortError(signal)
    if (!outgoing.write(encode({ data }, body))) await once(outgoing, 'drain', { signal })
  }
  const last = await produce({ send, signal }).then(
    () => ({ end: true }),
    (error) => ({ error: signal.aborted ? abortError(signal) : reported(error) }),
  )
  outgoing.end(encode(last))
  return RESPONSE_ALREADY_SENT
}

/** The error to tell a client. One that is our own fault also goes to the daemon's log, with its stack. */
export function reported(thrown: unknown): HutchError {
  const error = HutchError.from(thrown)
  if (error.code === 'internal')
    console.error(new Date().toISOString(), thrown instanceof Error ? thrown.stack : error.message)
  return error
}
