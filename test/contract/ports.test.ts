import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { get } from 'node:http'
import { connect } from 'node:net'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import WebSocket from 'ws'
import { ROOT } from '../support/hutch.js'
import { client, create, sharedSandbox } from '../support/target.js'

const SERVER = `
const waiting = []
const server = require('node:http').createServer((request, response) => {
  if (request.url === '/events') return waiting.push(response.writeHead(200)) && response.write('data: one\\n\\n')
  if (request.url === '/next') return waiting.pop().end('data: two\\n\\n') && response.end()
  if (request.url === '/echo') return request.pipe(response)
  if (request.url.startsWith('/to/')) return response.writeHead(302, { location: request.url.slice(3) }).end()
  if (request.url === '/drop') return request.socket.destroy()
  response.writeHead(201, { 'set-cookie': ['own=1', 'hutch_token_1=planted'] })
  response.end(JSON.stringify({ url: request.url, headers: request.headers }))
})
new (require('./ws').Server)({ server }).on('connection', (socket) => socket.on('message', (bytes) => socket.send(bytes)))
require('node:net').createServer({ allowHalfOpen: true }, (socket) => {
  socket.write('hello ')
  const chunks = []
  socket.on('data', (bytes) => chunks.push(bytes)).on('end', () => socket.end(Buffer.concat(chunks)))
}).listen(9000, '::1')
server.listen(8000, '127.0.0.1', () => console.log('up'))`

const sandbox = await sharedSandbox()
await sandbox.files.upload(join(ROOT, 'node_modules/ws'), 'ws')
await sandbox.files.write('server.cjs', SERVER)
for await (const _ of (await sandbox.commands.start('node server.cjs')).stdout) break

const at = (path: string) => sandbox.getUrl(8000, { path })
const { origin, searchParams } = new URL(await at('/'))
const token = searchParams.get('hutch_token')
const statusOf = async (url: string, headers = {}) =>
  (await once(get(url, { headers }), 'response'))[0].resume().statusCode

test('a request reaches the server, which never sees the token', async () => {
  const response = await fetch(await at('/a%20b?x=1&y=%2F'), {
    headers: { cookie: `a=b; hutch_token_7=${token}`, referer: await at('/') },
  })
  const text = await response.text()
  expect([response.status, JSON.parse(text)]).toMatchObject([
    201,
    { url: '/a%20b?x=1&y=%2F', headers: { cookie: 'a=b' } },
  ])
  expect(text).not.toContain(token)
  expect(response.headers.getSetCookie()).toEqual([
    'own=1',
    expect.stringMatching(`^hutch_token_\\d+=${token}; .*HttpOnly`),
  ])
})

test('the token is needed, in the query, a header or a cookie, and each port has its own origin and token', async () => {
  const other = new URL(await sandbox.getUrl(8001))
  const cookie = `hutch_token_${new URL(origin).port}=${token}`
  expect(new Set([origin, other.origin, client.env.HUTCH_URL]).size).toBe(3)
  expect(
    await Promise.all([
      statusOf(origin),
      statusOf(origin + other.search),
      statusOf(origin, { 'x-hutch-token': 'é'.repeat(32) }),
      statusOf(origin, { cookie, origin: other.origin }),
      statusOf(origin, { cookie, 'sec-fetch-site': 'same-site', 'sec-fetch-dest': 'script' }),
      statusOf(origin, { cookie, origin }),
      statusOf(origin, { 'x-hutch-token': token }),
      statusOf(await at('/'), { 'sec-fetch-mode': 'navigate' }),
    ]),
  ).toEqual([401, 401, 401, 401, 401, 201, 201, 302])
})

test('a path can be appended, and a redirect carries the token only within the server', async () => {
  expect(await (await fetch(`${await sandbox.getUrl(8000)}/to/there?a=1`)).json()).toMatchObject({ url: '/there?a=1' })
  const away = await fetch(await at('/to//elsewhere.invalid/'), { redirect: 'manual' })
  expect(away.headers.get('location')).toBe('//elsewhere.invalid/')
})

test('a large body passes each way', async () => {
  const body = randomBytes(3_000_000)
  expect(body.equals(await buffer((await fetch(await at('/echo'), { method: 'POST', body })).body))).toBe(true)
})

test('a server-sent event arrives before the next is sent', async () => {
  const events = (await fetch(await at('/events'))).body.pipeThrough(new TextDecoderStream()).getReader()
  expect((await events.read()).value).toBe('data: one\n\n')
  await fetch(await at('/next'))
  expect((await events.read()).value).toBe('data: two\n\n')
})

test('a WebSocket works with the token, and not without', async () => {
  const socket = new WebSocket((await at('/')).replace('http', 'ws'))
  await once(socket, 'open')
  const bytes = randomBytes(300_000)
  socket.send(bytes)
  expect(bytes.equals((await once(socket, 'message'))[0])).toBe(true)
  socket.close(4000)
  expect((await once(socket, 'close'))[0]).toBe(4000)
  await expect(once(new WebSocket(origin.replace('http', 'ws')), 'open')).rejects.toThrow('401')
})

test('a port that nothing listens on, and a server that hangs up, give 502 with the reason', async () => {
  const response = await fetch(await sandbox.getUrl(8001))
  expect([response.status, await response.text()]).toEqual([
    502,
    expect.stringContaining('Nothing listens on port 8001'),
  ])
  expect(await statusOf(await at('/drop'))).toBe(502)
  await expect(sandbox.getUrl(70_000)).rejects.toMatchObject({ code: 'invalid_argument' })
})

test('a URL ends with its sandbox', async () => {
  const other = await create()
  const url = await other.getUrl(80)
  await other.kill()
  await expect(statusOf(url)).rejects.toMatchObject({ code: expect.stringMatching(/ECONN(REFUSED|RESET)/) })
})

test('raw TCP is forwarded, to a server that speaks first and answers after a half-close', async () => {
  using forwarding = await sandbox.forward(9000)
  const socket = connect(forwarding.port, '127.0.0.1')
  expect(`${await once(socket, 'data')}`).toBe('hello ')
  const bytes = randomBytes(2_000_000)
  socket.pause().end(bytes)
  expect(bytes.equals(await buffer(socket))).toBe(true)

  const errors = []
  using closed = await sandbox.forward(9001, { onError: ({ code }) => errors.push(code) })
  await once(connect(closed.port, '127.0.0.1').resume(), 'close')
  expect(errors).toEqual(['connection_refused'])
  await expect(sandbox.forward(9000, { localPort: closed.port })).rejects.toMatchObject({ code: 'busy' })
})
