import { readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { createBroker } from '../../src/broker/broker.js'
import { Toolbox } from '../../src/broker/mcp/toolbox.js'
import { configReader } from '../../src/store/config.js'
import { Database } from '../../src/store/database.js'
import { CLI, Home, sh, succeeds, turn, urlOf } from '../support/hutch.js'
import { McpMock, STDIO_SERVER, visitLoginPage } from '../support/mcp.js'
import { Provider } from '../support/provider.js'

const provider = await Provider.start()
const signal = new AbortController().signal
const offered = () => provider.last.body.tools.map(({ name }) => name).filter((name) => name.includes('__'))
const calling = (...calls) => provider.script({ calls }, { text: 'Done.' })

function homeWith(config: object, variables = {}): Home {
  const home = new Home({ ...provider.variables, ...variables })
  home.configure(JSON.stringify({ sandbox: { backend: 'namespace' }, ...config }))
  return home
}

async function logIn(home: Home, name: string): Promise<void> {
  const running = home.spawn(process.execPath, [CLI, 'mcp', 'login', name])
  expect(await (await fetch(await visitLoginPage(running))).text()).toContain('signed in')
  await succeeds(running.done)
}

/** The broker as a new daemon of that home would have it. */
async function toolboxOf(home: Home) {
  const config = configReader(join(home.folder, 'config.yaml'))
  const toolbox = new Toolbox(
    createBroker(home.folder, new Database(join(home.folder, 'hutch.db')), config, { env: {} }),
    () => {},
  )
  const { notices } = await toolbox.list({}, signal)
  return { notices, call: (name, input = {}) => toolbox.call(name, input, { signal, approve: async () => true }) }
}

test('tools appear as server__tool, and the rule of each is kept on the host', async () => {
  const mail = await McpMock.start('token')
  const home = homeWith({}, { MAIL_TOKEN: mail.token })
  const rules = [
    '--tools',
    'echo,*_mail,delete_all,whoami,odd.name',
    '--allow',
    '*',
    '--ask',
    'send_*',
    '--deny',
    'mail__delete_all',
  ]
  expect(await succeeds(home.cli(['mcp', 'add', 'mail', mail.url, '--token', 'env:MAIL_TOKEN', ...rules]))).toMatch(
    /ready, 5 tools.*mail__send_mail +ask/s,
  )

  const asked = []
  await using session = await home.open({ approve: (request) => asked.push(request) === 1 })
  const names = ['echo', 'send_mail', 'send_mail', 'delete_all', 'crash', 'absent', 'whoami']
  const { results } = await turn(
    session,
    calling(...names.map((name, n) => [`mail__${name}`, { n }]), ['mail__echo', '[1]']),
  )
  expect(offered()).toEqual([
    'mail__echo',
    'mail__read_mail',
    'mail__send_mail',
    'mail__whoami',
    expect.stringMatching(/^mail__odd_name_\w{6}$/),
  ])
  expect(mail.calls).toEqual([
    ['echo', { n: 0 }],
    ['send_mail', { n: 1 }],
    ['whoami', { n: 6 }],
  ])
  expect(results.map(({ isError }) => isError)).toEqual([false, false, true, true, true, true, false, true])
  expect(results[6].output).toMatch(/^Bearer \*+ at \*+$/)
  expect(asked).toMatchObject([1, 2].map((n) => ({ tool: 'mail__send_mail', command: `mail__send_mail {"n":${n}}` })))

  const log = (await succeeds(home.cli(['audit', '--kind', 'mcp', '--json'])))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  expect(log.map(({ verdict, rule }) => `${verdict} ${rule}`)).toEqual([
    ...[
      'allowed *: allow',
      'allowed send_*: ask',
      'denied send_*: ask',
      'denied mail__delete_all: deny',
      'denied not in tools',
    ],
    ...['denied no such tool', 'allowed *: allow'],
  ])
})

test('a server that is down or refuses its token costs the turn only its own tools, until it is back', async () => {
  const [up, down, locked] = [await McpMock.start(), await McpMock.start(), await McpMock.start('token')]
  await down.stop()
  const servers = {
    up: { url: up.url, tools: 'echo' },
    down: { url: down.url, tools: 'echo' },
    locked: { url: locked.url, token: 'env:WRONG' },
    gone: { command: ['no-such-program'] },
  }
  await using session = await homeWith({ mcp: { servers } }, { WRONG: 'wrong' }).open({ approve: () => true })
  const { reason, results, ofKind } = await turn(session, calling(['up__echo', { a: 1 }]))
  expect([reason, results[0].output, offered()]).toEqual(['completed', '{"a":1}', ['up__echo']])
  expect(ofKind('notice').map(({ text }) => text)).toEqual(
    [/down is left out .*ECONNREFUSED/, /locked .*refused the token/, /gone .*127.*not found/].map((text) =>
      expect.stringMatching(text),
    ),
  )
  await down.restart()
  await turn(session, provider.script({ text: 'Hi.' }))
  expect(offered()).toEqual(['up__echo', 'down__echo'])
})

test('after a restart of the server the broker reconnects unaided, and nothing runs twice', async () => {
  const mock = await McpMock.start()
  const { call } = await toolboxOf(homeWith({ mcp: { servers: { s: { url: mock.url } } } }))
  await call('s__echo', { n: 0 })
  await mock.restart()
  expect((await Promise.all([1, 2, 3].map((n) => call('s__echo', { n })))).map(({ output }) => output)).toEqual([
    '{"n":1}',
    '{"n":2}',
    '{"n":3}',
  ])
  expect(await call('s__crash')).toMatchObject({ isError: true, output: expect.stringContaining('not repeated') })
  expect(await call('s__echo', { n: 4 })).toEqual({ isError: false, output: '{"n":4}' })
  expect(mock.calls.map(([name, { n = name }]) => n).sort()).toEqual([0, 1, 2, 3, 4, 'crash'])
})

test('a call that is refused, or whose stream ends with no answer, fails at once and keeps its session', async () => {
  const mock = await McpMock.start()
  const { call } = await toolboxOf(homeWith({ mcp: { servers: { s: { url: mock.url } } } }))
  mock.faults.set(mock.path, (response) => response.writeHead(400).end('A title is needed'))
  expect((await call('s__echo')).output).toContain('answered 400: A title is needed')
  mock.faults.set(mock.path, (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end())
  expect([(await call('s__echo')).output, mock.calls]).toEqual([expect.stringContaining('ended with no answer'), []])
})

test('five calls at once with an expired token make one refresh, whose token outlasts a restart', async () => {
  const mock = await McpMock.start('oauth')
  const home = homeWith({})
  expect(await succeeds(home.cli(['mcp', 'add', 's', mock.url]))).toContain('needs a login')
  await logIn(home, 's')
  await succeeds(home.cli(['stop']))
  expect(statSync(join(home.folder, 'credentials.json')).mode & 0o777).toBe(0o600)

  const { call } = await toolboxOf(home)
  mock.expire('access')
  const results = await Promise.all([0, 1, 2, 3, 4].map((n) => call('s__echo', { n })))
  expect([results.map(({ output }) => JSON.parse(output).n), mock.refreshes, mock.calls.length]).toEqual([
    [0, 1, 2, 3, 4],
    1,
    5,
  ])

  expect([await succeeds(home.cli(['mcp', 'list'])), mock.refreshes]).toEqual([expect.stringContaining('ready'), 1])
  mock.expire('access')
  mock.faults.set('/oauth/token', (response) => response.writeHead(429).end('{"error":"too_many_requests"}'))
  expect(await succeeds(home.cli(['mcp', 'list']))).toContain('down')
  expect([await succeeds(home.cli(['mcp', 'list'])), mock.refreshes]).toEqual([expect.stringContaining('ready'), 2])
  mock.expire('access', 'refresh')
  expect((await home.cli(['mcp', 'list'])).stderr).toContain('hutch mcp login s')

  await succeeds(home.cli(['mcp', 'remove', 's']))
  expect(readFileSync(join(home.folder, 'credentials.json'), 'utf8')).toBe('{}\n')
})

test("a pasted redirect finishes a login, a forged one does not, and the token is for that server's URL only", async () => {
  const [mock, other] = [await McpMock.start('oauth'), await McpMock.start('oauth')]
  const home = homeWith({ mcp: { servers: { s: { url: mock.url } } } })
  const running = home.spawn(process.execPath, [CLI, 'mcp', 'login', 's'])
  const redirect = await visitLoginPage(running)
  expect((await fetch(redirect.replace(/state=\w/, 'state=x'))).status).toBe(400)
  running.child.stdin.write(`nonsense\n ${redirect} \r\n`)
  expect(await running.done).toMatchObject({ code: 0, stderr: expect.stringMatching(/not the answer.*Signed in/s) })
  expect(await succeeds(home.cli(['mcp', 'list']))).toContain('ready')

  await succeeds(home.cli(['config', 'set', 'mcp.servers.s.url', other.url]))
  expect([await succeeds(home.cli(['mcp', 'list'])), mock.refreshes]).toEqual([
    expect.stringContaining('needs a login'),
    0,
  ])
})

test('a stdio server runs in the guest, and starts again after it has exited', async () => {
  const home = homeWith({})
  await succeeds(
    home.cli(['mcp', 'add', 'local', '--allow', '*', '-e', 'MOOD=good', '--', 'python3', '-c', STDIO_SERVER]),
  )
  await using session = await home.open()
  const { results } = await turn(session, calling(['local__where', {}], ['local__quit', {}], ['local__where', {}]))
  const where = `${session.sandbox.id} /workspace good`
  expect(results.map(({ output }) => output)).toEqual([
    where,
    expect.stringContaining('exited with code 1: told to'),
    where,
  ])
  await session.rewind(0)
  expect((await turn(session, calling(['local__where', {}]))).results[0].output).toBe(where)
})

test('gateway leaves one server, and offline lets nothing leave', async () => {
  const [gate, other] = [await McpMock.start(), await McpMock.start()]
  const servers = {
    gate: { url: gate.url, tools: 'echo' },
    other: { url: other.url },
    local: { command: ['python3', '-c', STDIO_SERVER], tools: 'where' },
  }
  const providers = { far: { baseUrl: 'https://models.invalid/v1' } }
  const home = homeWith({ connectivity: 'gateway', providers, mcp: { gateway: 'gate', servers } })
  await using session = await home.open({ network: { allow: [new URL(gate.url).host] } })
  await turn(session, provider.script({ text: 'Hi.' }))
  expect([offered(), other.requests]).toEqual([['gate__echo'], 0])

  await succeeds(home.cli(['config', 'set', 'connectivity', 'offline']))
  const before = gate.requests
  await turn(session, provider.script({ text: 'Hi.' }))
  expect(await sh(session, `curl -s --noproxy '' ${gate.url}`)).toContain('connectivity is offline')
  expect([offered(), gate.requests]).toEqual([['local__where'], before])
  await using same = await home.resume(session.id, { model: 'far/any' })
  expect((await turn(same, 'Hi')).error).toMatchObject({
    code: 'permission_denied',
    message: expect.stringContaining('offline'),
  })
})

test("a remote client's session gets none of the owner's servers", async () => {
  const mock = await McpMock.start()
  const home = homeWith({ mcp: { servers: { s: { url: mock.url } } } })
  const url = await urlOf(home.spawn(process.execPath, [CLI, 'serve', '--port', '0']))
  await using session = await home.open({
    url,
    apiKey: (await succeeds(home.cli(['keys', 'create']))).trim(),
    approve: () => true,
  })
  expect((await turn(session, calling(['s__echo', {}]))).results).toMatchObject([{ isError: true }])
  expect([offered(), mock.requests]).toEqual([[], 0])
})
