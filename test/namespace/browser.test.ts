import { Sandbox } from 'hutch'
import { expect, test } from 'vitest'
import { Home } from '../support/hutch.js'
import { MIRRORS } from '../support/mirrors.js'
import { SLOW } from '../support/slow.js'
import { site } from '../support/web.js'

const page = (html: string) => (_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(html)

test('the browser template opens a page, types, clicks, reads and takes a screenshot', {
  ...SLOW,
  timeout: 900_000,
}, async () => {
  const shop = await site({
    '/search': page('<title>Results</title><script>document.write("Found " + location.search)</script>'),
    '/letter': page('<script>document.write(String.fromCodePoint(location.search.slice(1)))</script>'),
    '/shop': page(
      '<title>Shop</title><form action=search><label>Item <input name=q></label><button>Find</button></form>',
    ),
  })
  const closed = await site()
  await using browser = await Sandbox.create('browser', {
    ...{ clientEnv: new Home(MIRRORS).env, onProgress() {}, backend: 'namespace' },
    ...{ capabilities: [], network: { allow: [shop.host] } },
  })
  const run = async (name: string, args = {}) => (await browser.run(name, args)).stdout

  expect(await run('open', { url: `${shop.url}/shop` })).toBe(`Shop\n${shop.url}/shop\n`)
  expect(await run('read')).toContain('[1] text input "Item"\n[2] button "Find"')
  await run('type', { target: 'item', text: '@/etc/passwd & é' })
  expect(await run('click', { target: '2' })).toMatch(/^Results\n/)
  expect(await run('read')).toContain('Found ?q=%40%2Fetc%2Fpasswd+%26+%E9')
  const png = Buffer.from((await browser.run('screenshot', {}, { encoding: 'bytes' })).stdout)
  expect([png.toString('latin1', 1, 4), png.readUInt32BE(16)]).toEqual(['PNG', 1280])

  // Letters that no font has all look the same.
  const [letters, pictures] = [[...'日本한글कखกขبج'], new Set()]
  for (const letter of letters) {
    await run('open', { url: `${shop.url}/letter?${letter.codePointAt(0)}` })
    pictures.add(Buffer.from((await browser.run('screenshot', {}, { encoding: 'bytes' })).stdout).toString('hex'))
  }
  expect(pictures.size).toBe(letters.length)

  expect(await browser.run('click', { target: 'Buy' })).toMatchObject({
    exitCode: 22,
    stdout: expect.stringContaining('Nothing on the page'),
  })
  expect([(await browser.run('open', { url: closed.url })).exitCode, closed.requests]).toEqual([22, []])
  await expect(run('open', { url: 'file:///etc/passwd' })).rejects.toThrow('must be an http or https URL')
})
