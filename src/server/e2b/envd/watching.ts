// Watching a folder: as a stream, or by polling, as Python's synchronous client does.
import { posix } from 'node:path'
import { Hono } from 'hono'
import * as z from 'zod'
import { deferred } from '../../../protocol/deadline.js'
import { HutchError } from '../../../protocol/errors.js'
import type { Sandbox } from '../../../sandboxes/sandbox.js'
import { newId } from '../../../store/ids.js'
import { entryAt } from './entries.js'
import { type Replies, serverStream, unary } from './rpc.js'
import { type Inside, offering, pathSchema, placeOf, type Visit } from './visit.js'

const MAX_WATCHERS = 64
const MAX_UNREAD_EVENTS = 10_000

const watchSchema = z.object({
  path: pathSchema,
  recursive: z.boolean().optional(),
  includeEntry: z.boolean().optional(),
})
const ofWatcher = z.object({ watcherId: z.string() })

interface Watcher {
  unread: object[]
  stop: AbortController
  failure?: unknown
}

type Listener = { signal: Replies['signal']; send(message: { start: object } | { filesystem: object }): unknown }

async function watch(
  { path, recursive, includeEntry }: z.output<typeof watchSchema>,
  c: Visit,
  { send, signal }: Listener,
): Promise<void> {
  const [sandbox, { at }] = [offering(c, 'readOnlyFiles'), placeOf(c, path)]
  const root = await sandbox.call('files.stat', at, { signal })
  await sandbox.call(
    'files.watchClosely',
    { ...at, recursive },
    {
      signal,
      timeoutMs: 0,
      async onOutput({ head }) {
        if (head.type === 'watching') return void (await send({ start: {} }))
        const isThere = head.type !== 'remove' && head.type !== 'rename'
        // It may have gone again.
        const entry =
          includeEntry && isThere
            ? await entryAt(sandbox, { ...at, path: head.path }, signal).catch(() => undefined)
            : undefined
        const name = posix.relative(root.path, head.path)
        await send({ filesystem: { name, type: `EVENT_TYPE_${head.type.toUpperCase()}`, entry } })
      },
    },
  )
}

export function watchRoutes(): Hono<Inside> {
  const app = new Hono<Inside>().basePath('/filesystem.Filesystem')
  const bySandbox = new WeakMap<Sandbox, Map<string, Watcher>>()

  function watchersOf({ var: { sandbox } }: Visit): Map<string, Watcher> {
    const watchers = bySandbox.get(sandbox) ?? new Map()
    bySandbox.set(sandbox, watchers)
    return watchers
  }

  function find(c: Visit, id: string): Watcher {
    const watcher = watchersOf(c).get(id)
    if (watcher) return watcher
    throw new HutchError('not_found', 'There is no such watcher.', 'Watch the folder again.')
  }

  app.post('/WatchDir', serverStream(watchSchema, { keepalive: {} }, watch))

  app.post(
    '/CreateWatcher',
    unary(watchSchema, async (request, c) => {
      const [watchers, watcherId, started] = [watchersOf(c), newId(), deferred()]
      if (watchers.size >= MAX_WATCHERS)
        throw new HutchError('limit_exceeded', `A sandbox has ${MAX_WATCHERS} watchers at most.`, 'Stop one.')
      const watcher: Watcher = { unread: [], stop: new AbortController() }
      const send: Listener['send'] = (message) => {
        if ('start' in message) started.resolve()
        else if (watcher.unread.push(message.filesystem) >= MAX_UNREAD_EVENTS)
          throw new HutchError(
            'limit_exceeded',
            `The watcher had ${MAX_UNREAD_EVENTS} unread events.`,
            'Read them sooner.',
          )
      }
      watchers.set(watcherId, watcher)
      watch(request, c, { send, signal: watcher.stop.signal }).then(started.resolve, (error) => {
        watcher.failure = error
        started.reject(error)
      })
      await started.promise.catch((error) => {
        watchers.delete(watcherId)
        throw error
      })
      return { watcherId }
    }),
  )

  app.post(
    '/GetWatcherEvents',
    unary(ofWatcher, async ({ watcherId }, c) => {
      const { unread, failure } = find(c, watcherId)
      if (failure && unread.length === 0) throw failure
      return { events: unread.splice(0) }
    }),
  )

  app.post(
    '/RemoveWatcher',
    unary(ofWatcher, async ({ watcherId }, c) => {
      find(c, watcherId).stop.abort()
      watchersOf(c).delete(watcherId)
      return {}
    }),
  )

  return app
}
