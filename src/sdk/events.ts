import { setTimeout as sleep } from 'node:timers/promises'
import { HutchError } from '../protocol/errors.js'
import type { News } from '../protocol/ghosts/feed-api.js'
import { Client } from './client.js'
import type { ConnectionOptions } from './endpoint.js'

const MAX_WAIT_MS = 5000

export interface EventsOptions extends ConnectionOptions {
  /** The `eventId` of the last one that was dealt with. Without it, the first is a `state`. */
  lastEventId?: string | undefined
  /** Ends the stream. */
  signal?: AbortSignal | undefined
  /** Hears of each lost connection, before it is made again. */
  onLost?(error: HutchError): void
}

/** All that happens on a daemon, as far as the caller may see it. It connects again by itself, and misses nothing. */
export async function* events(options: EventsOptions = {}): AsyncGenerator<News & { eventId: string }, void> {
  const { signal, onLost } = options
  let { lastEventId } = options
  // Only the first connection starts a daemon. One that its owner has stopped stays stopped.
  let client = Client.for(options)
  for (let failures = 0; !signal?.aborted; client = client.withoutStarting()) {
    try {
      for await (const { id, data } of client.events('/events', { lastEventId, signal })) {
        ;[lastEventId, failures] = [id, 0]
        yield { ...JSON.parse(data), eventId: id }
      }
    } catch (thrown) {
      if (signal?.aborted) return
      const error = HutchError.from(thrown)
      if (error.code !== 'daemon_unavailable') throw error
      onLost?.(error)
      await sleep(Math.min(MAX_WAIT_MS, 100 * 2 ** failures++), undefined, { signal }).catch(() => {})
    }
  }
}
