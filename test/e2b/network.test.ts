// The ways into and out of a sandbox, and the git helpers, through E2B's own client.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import * as http from 'node:http'
import * as https from 'node:https'
import { text } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { create, failure, home, SLOW_ON_VM, serve, sh, visit } from '../support/e2b.js'
import { folderWith, git } from '../support/folders.js'
import { succeeds } from '../support/hutch.js'
import { gitServer, hostProxy, listening, makeAuthority, site } from '../support/web.js'

const authority = makeAuthority()
const repositories = folderWith()
git(repositories, 'init', '--bare', '--initial-branch=main', 'repo')
const web = await site({ '/git': gitServer(repositories, 'me:right') }, authority)
const proxy = await hostProxy({ 443: web.port })

/** What an owner puts in front of the daemon: it ends TLS for the wildcard domain, and passes the Host header on. */
const front = https.createServer(authority, (request, response) => {
  const { url, method, headers } = request
  const onward = http.request(new URL(url, process.env.E2B_API_URL), { method, headers })
  request.pipe(onward).on('response', (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)))
})
const frontPort = await listening(front)

await serve(
  { e2b: { domain: `site.test:${frontPort}` } },
  { NODE_EXTRA_CA_CERTS: authority.caPath, ...proxy.variables },
)

const statusOf = (sandbox, host: string) => sh(sandbox, `curl -so /dev/null -w '%{http_code}' https://${host}/; true`)

async function startServer(sandbox): Promise<string> {
  const script = `require('http').createServer((q, s) => s.end(JSON.stringify(q.headers))).listen(3000, () => console.log('up'))`
  const handle = await sandbox.commands.run(`node -e "${script}"`, { background: true, timeoutMs: 0 })
  await expect.poll(() => handle.stdout).toBe('up\n')
  return sandbox.getHost(3000)
}

test('nothing is reached until the owner allows it, and a program can only narrow that', SLOW_ON_VM, async () => {
  const sandbox = await create({ network: { allowOut: ['a.site.test'] } })
  expect([await statusOf(sandbox, 'a.site.test'), web.requests]).toEqual([expect.not.stringMatching('200'), []])

  await succeeds(home.cli(['config', 'set', 'e2b.allow', '*.site.test']))
  const reached = async (network) => {
    await sandbox.updateNetwork(network)
    return [(await statusOf(sandbox, 'a.site.test')) === '200', (await statusOf(sandbox, 'b.site.test')) === '200']
  }
  expect(await reached({})).toEqual([true, true])
  expect(await reached({ denyOut: ['0.0.0.0/0'], allowOut: ['a.site.test'] })).toEqual([true, false])
  expect(await reached({ allowInternetAccess: false })).toEqual([false, false])
  expect(await succeeds(home.cli(['audit', '--json']))).toMatch(/b\.site\.test.*denied/)
  await expect(sandbox.updateNetwork({ denyOut: ['b.site.test'] })).rejects.toThrow('no address or range')

  await sandbox.updateNetwork({ rules: { 'a.site.test': [{ transform: { headers: { 'X-Key': 'planted-value' } } }] } })
  for (const host of ['a.site.test', 'b.site.test']) await statusOf(sandbox, host)
  expect(web.requests.slice(-2).map(({ headers }) => headers['x-key'])).toEqual(['planted-value', undefined])
  expect(JSON.stringify(await sandbox.getInfo()) + (await sh(sandbox, 'env'))).not.toMatch('planted-value')
})

test('getHost works over HTTPS behind a proxy, and a private port needs its token', SLOW_ON_VM, async () => {
  const sandbox = await create({ network: { allowPublicTraffic: false, maskRequestHost: `inside:\${PORT}` } })
  const host = await startServer(sandbox)
  expect(host).toBe(`3000-${sandbox.sandboxId}.site.test:${frontPort}`)
  const headers = { 'e2b-traffic-access-token': sandbox.trafficAccessToken }
  const lookup = (_, __, done) => done(null, [{ address: '127.0.0.1', family: 4 }])
  const ca = readFileSync(authority.caPath)
  const [response] = await once(https.get(`https://${host}/`, { ca, lookup, headers }), 'response')
  const seen = await text(response)
  expect(JSON.parse(seen)).toMatchObject({ host: 'inside:3000', 'x-forwarded-host': host })
  expect(seen).not.toMatch(sandbox.trafficAccessToken)
  expect((await visit(host)).status).toBe(401)
  expect((await visit(sandbox.getHost(3001), '/', headers)).status).toBe(502)
})

test('a port is public by default, and goes with its sandbox', SLOW_ON_VM, async () => {
  const sandbox = await create()
  const host = await startServer(sandbox)
  // The daemon's own API is not at this origin.
  expect(await visit(host, '/v1/sandboxes')).toEqual({ status: 200, text: expect.stringContaining(host) })
  await sandbox.kill()
  expect(await visit(host)).toEqual({ status: 502, text: expect.stringContaining('was not found') })
})

test('the git helpers go from a clone to a push and a pull', SLOW_ON_VM, async () => {
  await succeeds(home.cli(['config', 'set', 'e2b.allow', '*.site.test']))
  const { git: helpers, files } = await create()
  const [url, login, path] = ['https://git.site.test/git/repo', { username: 'me', password: 'right' }, '/home/user/one']
  await failure(helpers.clone(url, { path }), 'GitAuthError')
  await helpers.configureUser('Ada', 'ada@hutch.invalid')
  await helpers.setConfig('pull.rebase', 'false')
  await helpers.init(path, { initialBranch: 'main' })
  await helpers.remoteAdd(path, 'origin', url)
  expect([await helpers.getConfig('user.name'), await helpers.remoteGet(path, 'origin')]).toEqual(['Ada', url])

  await files.write(`${path}/a`, 'first')
  await helpers.add(path)
  expect(await helpers.status(path)).toMatchObject({ stagedCount: 1, isClean: false })
  await helpers.commit(path, 'First')
  await failure(helpers.pull(path), 'GitUpstreamError')
  await helpers.push(path, { remote: 'origin', branch: 'main', setUpstream: true, ...login })
  await helpers.clone(url, { path: '/home/user/two', ...login })

  await helpers.createBranch(path, 'side')
  expect(await helpers.branches(path)).toEqual({ branches: ['main', 'side'], currentBranch: 'side' })
  await helpers.checkoutBranch(path, 'main')
  await helpers.deleteBranch(path, 'side')
  await files.write(`${path}/a`, 'undone')
  await helpers.add(path)
  await helpers.reset(path)
  await helpers.restore(path, { paths: ['a'] })
  expect(await files.read(`${path}/a`)).toBe('first')

  await helpers.dangerouslyAuthenticate({ ...login, host: 'git.site.test' })
  await helpers.commit(path, 'Second', { allowEmpty: true })
  await helpers.push(path)
  expect((await helpers.pull('/home/user/two')).stdout).toMatch('Fast-forward')
  expect(git(`${repositories}/repo`, 'log', '--format=%an %s')).toBe('Ada Second\nAda First\n')
})
