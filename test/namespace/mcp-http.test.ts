// `hutch mcp serve --port`: who is let in, what each key gets, and how sessions end.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { request } from 'node:http'
import { get } from 'node:https'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { audit, Sandbox } from 'hutch'
import { afterAll, expect, test } from 'vitest'
import { folderWith } from '../support/folders.js'
import { reach, spawn } from '../support/ghosts.js'
import { CLI, Home, succeeds, urlOf } from '../support/hutch.js'
import { overHttp } from '../support/mcp-client.js'
import { Provider } from '../support/provider.js'
import { SLOW } from '../support/slow.js'
import { makeAuthority, site } from '../support/web.js'

const provider = await Provider.start()
const web = await site()
const home = new Home(provider.variables)
home.configure(`sandbox: { backend: namespace }\npool: { size: 0 }\nnetwork: { allow: ["localhost:${web.port}"] }`)
const owner = reach(home)
const ids = async () => (await Sandbox.list(owner)).map(({ id }) => id)
const keyFor = async (...flags: string[]) => (await succeeds(home.cli(['keys', 'create', ...flags]))).trim()
const [red, blue] = await Promise.all([keyFor('--project', 'red'), keyFor('--project', 'blue')])

async function serve(...flags: string[]) {
  const server = home.spawn(process.execPath, [CLI, 'mcp', 'serve', '--port', '0', '--template', 'base', ...flags])
  const stop = () => server.child.kill() && server.done
  return { url: await urlOf(server), stop, [Symbol.asyncDispose]: stop }
}

const shared = await serve()
const { url } = shared
afterAll(() => shared.stop())

const INITIALIZE = {
  method: 'initialize',
  params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '1' } },
}

async function post(headers: object, message: object | string = INITIALIZE, to = url) {
  const usual = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' }
  const body = typeof message === 'string' ? message : JSON.stringify({ jsonrpc: '2.0', id: 1, ...message })
  const [response] = await once(
    request(to, { method: 'POST', headers: { ...usual, ...headers } }).end(body),
    'response',
  )
  return { status: response.statusCode, headers: response.headers, body: await text(response) }
}
const as = (key: string, session?: string) => ({
  authorization: `Bearer ${key}`,
  ...(session && { 'mcp-session-id': session }),
})

test('it binds loopback, and lets in only a key, under its own name', async () => {
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/)
  expect(await post({})).toMatchObject({ status: 401, headers: { 'www-authenticate': 'Bearer realm="hutch"' } })
  expect(await post(as('hutch_wrong'))).toMatchObject({ status: 401, body: expect.stringContaining('not valid') })
  expect(await post({ ...as(red), host: 'rebound.test' })).toMatchObject({ status: 403 })
  expect(await post({ ...as(red), origin: 'https://page.test' })).toMatchObject({ status: 403 })
  expect(await post(as(red), INITIALIZE, url.replace('/mcp', '/v1/keys'))).toMatchObject({ status: 404 })
  expect(await post(as(red), '{')).toMatchObject({ status: 400 })
  expect(await post(as(red), { method: 'tools/list' })).toMatchObject({ status: 400 })
  expect(await post(as(red))).toMatchObject({ status: 200, body: expect.stringContaining('"name":"hutch"') })
})

test("a caller has its key's project, quota and audit, and none of the owner's rules or sandboxes", async () => {
  await using owners = await Sandbox.create(owner)
  await succeeds(home.cli(['project', 'set', 'blue', '--sandboxes', '0']))
  await using mcp = await overHttp(url, red)
  await using other = await overHttp(url, blue)
  const command = `curl -sSf -x 127.0.0.1:61080 --noproxy '' http://localhost:${web.port}/`
  const { sandbox_id, exit_code } = await mcp.call('run_command', { command })
  expect([exit_code, web.requests]).toEqual([22, []])
  expect(await Sandbox.info(sandbox_id, owner)).toMatchObject({ project: 'red', metadata: { madeBy: 'mcp' } })
  const entries = []
  for await (const entry of audit({ clientEnv: home.env, sandbox: sandbox_id })) entries.push(entry)
  expect(entries).toMatchObject([{ project: 'red', verdict: 'denied' }])

  expect((await mcp.call('list_sandboxes')).sandboxes).toMatchObject([{ sandbox_id }])
  expect(await mcp.failure('list_files', { sandbox_id: owners.id })).toContain('not_found')
  expect(await other.failure('list_files', { sandbox_id })).toContain('not_found')
  expect(await other.call('kill_sandbox', { sandbox_id })).toEqual({ killed: false })
  expect(await other.failure('list_files')).toContain('quota_exceeded')

  const session = mcp.transport.sessionId
  expect(await post(as(blue, session), { method: 'ping' })).toMatchObject({ status: 404 })
  await mcp.transport.terminateSession()
  expect(await ids()).toEqual([owners.id])
  expect(await post(as(red, session), { method: 'ping' })).toMatchObject({ status: 404 })
})

test('each session has its own default sandbox, and a cancelled call ends with its response', async () => {
  await using one = await overHttp(url, red)
  await using two = await overHttp(url, red)
  const headers = as(red, one.transport.sessionId)
  const params = { name: 'run_command', arguments: { command: 'sleep 300' } }
  const calling = post(headers, { id: 'long', method: 'tools/call', params })
  const sleeps = async (mcp: typeof one) => (await mcp.call('run_command', { command: 'pgrep -c sleep' })).stdout
  await expect.poll(() => sleeps(one)).toBe('1\n')
  expect(await sleeps(two)).toBe('0\n')
  await post(headers, { id: undefined, method: 'notifications/cancelled', params: { requestId: 'long' } })
  expect((await calling).body).not.toContain('result')
  await expect.poll(() => sleeps(one)).toBe('0\n')
  await Promise.all([one, two].map(({ transport }) => transport.terminateSession()))
})

test("narrow keys get only their tools, and no caller gets the server's provider keys", async () => {
  const [ghost] = await Promise.all([spawn(home, 'ada'), spawn(home, 'hidden')])
  await using visitor = await overHttp(url, (await ghost.keys.create()).key)
  await using reader = await overHttp(url, await keyFor('--read-only'))
  const names = ({ tools }) => tools.map(({ name }) => name)
  expect(names(visitor)).toEqual(['list_ghosts', 'talk_to_ghost', 'read_ghost_reply'])
  expect(names(reader)).toEqual(['list_sandboxes', 'list_ghosts', 'read_ghost_reply'])
  expect(await reader.call('list_sandboxes')).toEqual({ sandboxes: [] })
  expect((await visitor.call('list_ghosts')).ghosts).toMatchObject([{ name: 'ada' }])
  const message = provider.script({ text: 'Hello.' })
  expect(await visitor.call('talk_to_ghost', { ghost: 'ada', message })).toMatchObject({ reply: 'Hello.' })
  expect(await visitor.failure('talk_to_ghost', { ghost: 'hidden', message })).toContain('not_found')
})

test('revoking a key ends its sessions and what they made', async () => {
  const key = await keyFor()
  await using mcp = await overHttp(url, key)
  await mcp.call('list_files')
  const { headers } = await post(as(key))
  const stream = await fetch(url, { headers: { ...as(key, headers['mcp-session-id']), accept: 'text/event-stream' } })
  await succeeds(home.cli(['keys', 'revoke', key]))
  await expect(mcp.raw('list_files')).rejects.toMatchObject({ code: 401 })
  expect([stream.status, await stream.text()]).toEqual([200, expect.not.stringContaining('data:')])
  await expect.poll(ids).toEqual([])
})

test('a client that hangs up is cleaned up after, and one that only lost its stream is not', SLOW, async () => {
  const { headers } = await post(as(red))
  const session = as(red, headers['mcp-session-id'])
  const stream = await fetch(url, { headers: { ...session, accept: 'text/event-stream' } })
  await stream.body.cancel()
  const leaving = await overHttp(url, red)
  await post(session, { method: 'ping' })
  await leaving.call('list_files')
  await leaving.client.close()
  await expect.poll(ids).toEqual([])
  expect(await post(session, { method: 'ping' })).toMatchObject({ status: 200 })
})

test('--idle ends a session that has nothing open, and the rest end when the server stops', SLOW, async () => {
  await using server = await serve('--idle', '2s')
  await using staying = await overHttp(server.url, red)
  const { sandbox_id } = await staying.call('list_files')
  const leaving = await overHttp(server.url, red)
  await leaving.call('list_files')
  await leaving.client.close()
  await expect.poll(ids).toEqual([sandbox_id])
  expect(await server.stop()).toMatchObject({ code: 0 })
  expect(await ids()).toEqual([])
})

test("behind a public name, callers have a remote caller's terms", SLOW, async () => {
  const flags = ['--public-name', 'hutch.test', '--allow', `localhost:${web.port}`]
  await using strict = await serve(...flags)
  await using refused = await overHttp(strict.url, red)
  expect(await refused.failure('list_files')).toContain('--allow-weak-isolation')
  expect(await post({ ...as(red), host: 'hutch.test' }, INITIALIZE, strict.url)).toMatchObject({ status: 200 })

  await using weak = await serve(...flags, '--allow-weak-isolation')
  await using mcp = await overHttp(weak.url, red)
  const { exit_code } = await mcp.call('run_command', { command: `curl -sSf http://localhost:${web.port}/` })
  expect([exit_code === 0, web.requests]).toEqual([false, []])
})

test('it takes a certificate', async () => {
  const { caPath, cert, key } = makeAuthority()
  const folder = folderWith({ cert, key })
  await using server = await serve('--tls-cert', join(folder, 'cert'), '--tls-key', join(folder, 'key'))
  const [response] = await once(get(server.url, { ca: readFileSync(caPath), servername: 'localhost' }), 'response')
  expect(response.resume().statusCode).toBe(401)
})
