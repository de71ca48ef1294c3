// The daemon's news, over a connection that is made again whenever it is lost.
import type { News } from '../../protocol/ghosts/feed-api.js'
import { linesIn, path, send } from '../api/client.js'
import { Store } from './store.js'

/** The daemon sends something every 15 s. */
const SILENCE_MS = 40_000
const RETRY_MS = [250, 500, 1000, 2000]

export const isAway = new Store(false)

export interface Listener {
  /** Anything may have happened before this. */
  onConnected(): void
  onNews(news: News): void
}

/** Runs until `signal` aborts. A browser has six connections to a host, so of the tabs that are hidden only one listens. */
export async function follow(listener: Listener, signal: AbortSignal): Promise<void> {
  const place = { lastId: '' }
  let isChosen = !navigator.locks
  let attempt = new AbortController()
  let wake = (): void => {}
  const isWanted = (): boolean => isChosen || !document.hidden
  const reconsider = (): void => (isWanted() ? wake() : attempt.abort())

  document.addEventListener('visibilitychange', reconsider, { signal })
  addEventListener('offline', () => attempt.abort(), { signal })
  addEventListener('online', reconsider, { signal })
  navigator.locks
    ?.request('hutch.news', { signal }, () => {
      isChosen = true
      wake()
      return signal.aborted || new Promise((resolve) => signal.addEventListener('abort', resolve))
    })
    .catch(() => {})

  for (let failures = 0; !signal.aborted; failures++) {
    if (isWanted()) {
      attempt = new AbortController()
      const wasConnected = await listen(listener, place, attempt, signal)
      if (wasConnected) failures = 0
      else if (isWanted() && !signal.aborted) isAway.set(true)
    } else place.lastId = ''
    await new Promise<void>((resolve) => {
      wake = resolve
      setTimeout(resolve, RETRY_MS[failures] ?? 3000)
    })
  }
}

/** Resolves when the connection has ended, with whether there was one. */
async function listen(
  listener: Listener,
  place: { lastId: string },
  attempt: AbortController,
  over: AbortSignal,
): Promise<boolean> {
  const expect = (): number => window.setTimeout(() => attempt.abort(), SILENCE_MS)
  let [watchdog, wasConnected] = [expect(), false]
  try {
    const signal = AbortSignal.any([attempt.signal, over])
    const response = await send('GET', path`/events?lastEventId=${place.lastId}`, { signal })
    wasConnected = true
    isAway.set(false)
    listener.onConnected()
    let id = ''
    for await (const lines of linesIn(response)) {
      clearTimeout(watchdog)
      watchdog = expect()
      for (const line of lines) {
        if (line.startsWith('id: ')) id = line.slice(4)
        if (!line.startsWith('data: ')) continue
        place.lastId = id
        listener.onNews(JSON.parse(line.slice(6)))
      }
    }
  } catch {
    // Whatever it was, the next try follows.
  }
  clearTimeout(watchdog)
  return wasConnected
}
