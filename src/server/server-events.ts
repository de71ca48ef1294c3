// Responses that are streams of server-sent events.
import { once } from 'node:events'
import { setImmediate as breathe } from 'node:timers/promises'
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import type { Context } from 'hono'
import type * as z from 'zod'
import { clientSignal, type Env, reported } from './http.js'

const EVENTS_TYPE = 'text/event-stream'

/** So that no proxy takes the connection for dead, and the client can tell when it is. */
const PULSE_MS = 15_000

export interface ServerEvent {
  id?: string
  event?: string
  data: object
}

export const eventsContent = <Schema extends z.ZodType>(schema: Schema) => ({ [EVENTS_TYPE]: { schema } })

/** Sends each as fast as the client takes it. `signal` aborts when the client goes away. */
export async function sendEvents(
  c: Context<Env>,
  produce: (signal: AbortSignal) => AsyncIterable<ServerEvent>,
): Promise<never> {
  const [{ outgoing }, signal] = [c.env, clientSignal(c)]
  outgoing.writeHead(200, { 'content-type': EVENTS_TYPE, 'cache-control': 'no-store', 'x-accel-buffering': 'no' })
  outgoing.flushHeaders()
  const pulse = setInterval(() => outgoing.writableNeedDrain || outgoing.write(':\n\n'), PULSE_MS)
  try {
    let count = 0
    for await (const { data, ...fields } of produce(signal)) {
      const lines = Object.entries({ ...fields, data: JSON.stringify(data) }).map(
        ([name, value]) => `${name}: ${value}\n`,
      )
      if (!outgoing.write(`${lines.join('')}\n`)) await once(outgoing, 'drain', { signal })
      if (++count % 100 === 0) await breathe()
    }
  } catch (error) {
    if (!signal.aborted) reported(error)
  } finally {
    clearInterval(pulse)
    outgoing.end()
  }
  return RESPONSE_ALREADY_SENT as never
}
