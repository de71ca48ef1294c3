// Serves the named commands of the `browser` template on a Unix socket, which no page can reach.
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { Page } from './page.js'

type Arguments = Partial<Record<'url' | 'target' | 'text' | 'submit' | 'fullPage', string>>

const ACTIONS: Record<string, (page: Page, args: Arguments) => Promise<string | Buffer>> = {
  '/ready': async () => '',
  '/open': (page, { url = '' }) => page.open(url),
  '/click': (page, { target = '' }) => page.click(target),
  '/type': (page, { target = '', text = '', submit }) => page.type(target, text, submit === 'true'),
  '/read': (page, { target = '' }) => page.read(target),
  '/screenshot': (page, { fullPage }) => page.screenshot(fullPage === 'true'),
}

/** Loads the fonts and the code that the first real page would have to wait for. */
async function warmUp(page: Page): Promise<void> {
  const html = '<h1>a</h1><form><input name=b><button type=button>c</button></form>'
  const site = createServer((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(html))
  await once(site.listen(0, '127.0.0.1'), 'listening')
  await page.open(`http://127.0.0.1:${(site.address() as AddressInfo).port}`)
  for (const action of ['/type', '/click', '/read', '/screenshot'])
    await ACTIONS[action]?.(page, { target: 'b', text: 'd' })
  await page.open('about:blank')
  site.close().closeAllConnections()
}

async function main(socket: string): Promise<void> {
  let page = await Page.launch()
  await warmUp(page)

  let queue: Promise<unknown> = Promise.resolve()
  rmSync(socket, { force: true })
  createServer((request, response) => {
    const serve = async (): Promise<void> => {
      const args = Object.fromEntries(new URLSearchParams(await text(request)))
      if (!page.browser.isAlive) page = await Page.launch()
      // A command that was given up on may be stuck behind a page's endless script.
      response.once('close', () => response.writableEnded || page.browser.kill())
      const result = (await ACTIONS[request.url ?? '']?.(page, args)) ?? ''
      response.end(typeof result === 'string' ? `${result}\n` : result)
    }
    queue = queue.then(serve).catch((error: Error) => response.writeHead(422).end(`${error.message}\n`))
  }).listen(socket)
}

main(process.argv[2] ?? '').catch((error: Error) => {
  console.error(error.message)
  process.exit(1)
})
