// How a browser is signed in, and what keeps other sites out.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { folderWith } from '../support/folders.js'
import { Home, succeeds } from '../support/hutch.js'

const home = new Home()
const link = async (...flags: string[]) => JSON.parse(await succeeds(home.cli(['web', '--json', ...flags])))
const { port, url } = await link('--port', '0')

async function ask(route: string, bearer = '', more = {}) {
  const [method, path] = route.split(' ')
  const headers = { authorization: `Bearer ${bearer}`, ...more }
  const [response] = await once(
    request({ host: '127.0.0.1', port, method, path, headers, agent: false }).end(),
    'response',
  )
  return { status: response.statusCode, headers: response.headers, body: await text(response) }
}
const redeem = (address: string, headers = {}) => ask('POST /v1/web/sign-ins', address.split('#link=')[1], headers)
const statusOf = async (...asked) => (await ask(...asked)).status
const signedIn = await redeem(url)
const { token } = JSON.parse(signedIn.body)

test('a link works once, sets no cookie, and its token is stored only as a hash', async () => {
  expect([(await redeem(url)).status, signedIn.headers['set-cookie']]).toEqual([401, undefined])
  expect([await statusOf('GET /v1/settings', token), await statusOf('GET /v1/settings')]).toEqual([200, 401])
  expect(readFileSync(`${home.folder}/hutch.db-wal`, 'latin1')).not.toMatch(token)
})

test('a browser reads no secret back, and signs no other in', async () => {
  expect([await statusOf('GET /v1/bot/token', token), await statusOf('POST /v1/web/links', token)]).toEqual([403, 403])
})

test('another origin or host is refused, even with the token', async () => {
  for (const headers of [{ origin: 'http://127.0.0.1:1' }, { origin: 'null' }, { host: `rebound.test:${port}` }])
    expect(await statusOf('GET /v1/ghosts', token, headers)).toBe(403)
  expect(await statusOf('GET /app/', '', { host: `3000-abc.localhost:${port}` })).toBe(403)
  expect(await statusOf('GET /v1/ghosts', token, { origin: `http://127.0.0.1:${port}` })).toBe(200)
})

test("a proxy's name counts once the owner has given it, and has tokens of its own", async () => {
  const headers = { host: 'hutch.site.test', origin: 'https://hutch.site.test' }
  const proxied = await link('--url', headers.origin)
  expect([proxied.port, (await redeem(proxied.url)).status]).toEqual([port, 401])
  const own = JSON.parse((await redeem(proxied.url, headers)).body).token
  expect([await statusOf('GET /v1/ghosts', own, headers), await statusOf('GET /v1/ghosts', token, headers)]).toEqual([
    200, 401,
  ])
})

test('every view is the page, under a policy that names no other origin and nothing inline', async () => {
  const { status, headers, body } = await ask('GET /app/ghosts/ada/vault')
  expect([status, headers['content-security-policy']]).toEqual([200, expect.stringMatching(/^default-src 'none'/)])
  expect(headers['content-security-policy'] + body).not.toMatch(/unsafe|https?:|\*/)
  for (const path of ['/app/assets/missing.js', '/app/assets/..%2f..%2fdaemon.js'])
    expect(await statusOf(`GET ${path}`)).toBe(404)
  const { icons } = JSON.parse((await ask('GET /app/manifest.webmanifest')).body)
  for (const { src } of icons) expect((await ask(`GET /app/${src}`)).headers['content-type']).toBe('image/png')
})

test('hutch web opens the browser on its link', async () => {
  const folder = folderWith({ browser: { bytes: '#!/bin/sh\necho "$1" > "$0.log"', mode: 0o755 }, 'browser.log': '' })
  const printed = await succeeds(home.cli(['web'], { env: { BROWSER: `${folder}/browser` } }))
  await expect.poll(() => readFileSync(`${folder}/browser.log`, 'utf8')).toBe(printed)
})

test('a sign-in outlasts the daemon, and ends with --sign-out', async () => {
  await home.killDaemon()
  await succeeds(home.cli(['sandbox', 'list']))
  expect(await statusOf('GET /v1/ghosts', token)).toBe(200)
  await succeeds(home.cli(['web', '--sign-out']))
  expect(await statusOf('GET /v1/ghosts', token)).toBe(401)
})
