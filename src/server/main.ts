// The daemon. Clients start it, and it leaves when none has needed it for a while.
import { once } from 'node:events'
import { chmodSync, rmSync, statSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { getRequestListener } from '@hono/node-server'
import { buildOf, cacheFolder, EXIT_ALREADY_RUNNING, homeFolder, socketPath } from '../protocol/home.js'
import { tryLock } from '../store/lock.js'
import { createApp } from './app.js'
import { createCore } from './core.js'
import { reported } from './http.js'

const IDLE_MS = 60_000

async function serve(home: string): Promise<void> {
  using lock = tryLock(join(home, 'daemon.lock'))
  if (!lock) process.exit(EXIT_ALREADY_RUNNING)
  // The user may have made the folder, to put config.yaml in it. One that is shared, as /tmp is, is not ours to close.
  const { uid, mode } = statSync(home)
  if (uid === process.getuid?.() && !(mode & 0o1000)) chmodSync(home, 0o700)
  const agent = fileURLToPath(new URL('agent.mjs', import.meta.url))
  const core = createCore({ home, cache: cacheFolder(process.env), agent })
  await core.sessions.removeUnfinished()

  const stopping = new AbortController()
  const stop = (): void => stopping.abort()
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, stop)
  let openRequests = 0
  const idle = setTimeout(() => openRequests === 0 && stop(), IDLE_MS)

  const build = buildOf(fileURLToPath(import.meta.url))
  const app = createApp(core, { info: () => ({ pid: process.pid, build, idle: openRequests === 1 }), stop })
  const server = createServer({ requestTimeout: 0 }, getRequestListener(app.fetch, { overrideGlobalObjects: false }))
  server.prependListener('request', (_, response) => {
    openRequests += 1
    response.once('close', () => {
      openRequests -= 1
      idle.refresh()
    })
  })

  // With the lock held, a socket that is there was left by a daemon that died.
  const socket = socketPath(home)
  rmSync(socket, { force: true })
  await once(server.listen(socket), 'listening')
  chmodSync(socket, 0o600)

  await once(stopping.signal, 'abort')
  server.close()
  await core.sessions.stopAll()
  server.closeAllConnections()
  await core.cache.settled()
  core.sessions.collectGarbage()
  core.db.close()
}

process.umask(0o022)
// One sandbox's stray failure must not take the others down.
process.on('unhandledRejection', reported)
try {
  await serve(homeFolder(process.env))
  process.exit(0)
} catch (error) {
  // The client that started this daemon shows the last line of the log.
  console.error(JSON.stringify(reported(error)))
  process.exit(1)
}
