// The service worker. It keeps the app's own files, so that it opens while the daemon is away, and never an answer of the API.
declare const self: ServiceWorkerGlobalScope

const HOME = self.registration.scope
const shelf = (): Promise<Cache> => caches.open('app')

/** Every view is the one page. The files that it names are kept with it, in place of those of an older build. */
async function keepPage(page: Response): Promise<void> {
  const [cache, html] = await Promise.all([shelf(), page.clone().text()])
  const files = [...html.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, path = '']) => new URL(path, HOME).href)
  await cache.addAll(files)
  await cache.put(HOME, page)
  for (const { url } of await cache.keys()) if (url !== HOME && !files.includes(url)) await cache.delete(url)
}

self.addEventListener('install', (event) => {
  event.waitUntil(Promise.all([fetch(HOME).then(keepPage), self.skipWaiting()]))
})

self.addEventListener('activate', (event) => event.waitUntil(self.clients.claim()))

self.addEventListener('fetch', (event) => {
  const { request } = event
  if (!request.url.startsWith(HOME)) return
  const isPage = request.mode === 'navigate'
  async function answer(): Promise<Response> {
    const fresh = await fetch(request).catch(() => Response.error())
    if (fresh.ok && isPage && fresh.headers.get('content-type')?.startsWith('text/html'))
      event.waitUntil(keepPage(fresh.clone()))
    // A proxy answers for a daemon that is away.
    const isAway = fresh.type === 'error' || fresh.status >= 500
    return (isAway && (await caches.match(isPage ? HOME : request, { ignoreVary: true }))) || fresh
  }
  event.respondWith(answer())
})

self.addEventListener('notificationclick', (event) => {
  const url = new URL(event.notification.data, HOME).href
  event.notification.close()
  async function show(): Promise<unknown> {
    const [open] = await self.clients.matchAll({ type: 'window' })
    return open ? (await open.focus()).navigate(url) : self.clients.openWindow(url)
  }
  event.waitUntil(show())
})

export {}
