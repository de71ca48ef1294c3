// What a session may spend and reach, who is asked, and what is written down.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { stripVTControlCharacters } from 'node:util'
import { audit } from 'hutch'
import { describe, expect, test } from 'vitest'
import { folderWith } from '../support/folders.js'
import { CLI, Home, sh, succeeds, turn } from '../support/hutch.js'
import { Provider } from '../support/provider.js'
import { hostProxy, site } from '../support/web.js'

const provider = await Provider.start()
const web = await site()
const home = new Home({ ...provider.variables, ...(await hostProxy({ 80: web.port })).variables })
const configure = (config = {}) => home.configure(JSON.stringify({ sandbox: { backend: 'namespace' }, ...config }))
configure()

const usage = { input_tokens: 1000, output_tokens: 200, prompt_tokens: 1000, completion_tokens: 200 }
const answer = () => provider.script({ text: 'Hi.', response: { usage } })
const running = (...commands: string[]) =>
  provider.script({ calls: commands.map((command) => ['run_command', { command }]) }, { text: 'Done.' })

async function entries(filter) {
  const all = []
  for await (const entry of audit({ clientEnv: home.env, ...filter })) all.push(entry)
  return all
}

describe('budgets', () => {
  test('each turn shows its usage and its cost, and an unknown price as unknown', async () => {
    const run = async (model: string) =>
      (await home.cli(['run', answer(), '--model', model, '--dir', folderWith()])).stderr
    expect(await run('anthropic/claude-sonnet-4-6')).toContain('Tokens: 1,000 in (0 cached), 200 out. Cost: $0.0060')
    expect(await run('openai/home-made')).toContain('200 out. Cost: unknown')
    await succeeds(home.cli(['config', 'set', 'prices.openai/home-made', '{input: 100, output: 1000}']))
    expect(await run('openai/home-made')).toContain('Cost: $0.30')
    configure()
  })

  test.each([
    [{ requests: 2 }, '2 of 2 requests'],
    [{ tokens: 2000 }, '2,400 of 2,000 tokens'],
    [{ costUsd: 0.01 }, '$0.012 of $0.01'],
  ])('%j is shared with forks, is not refunded by a rewind, and outlasts the daemon', async (budget, spent) => {
    const session = await home.open({ budget })
    await turn(session, answer())
    await session.rewind(0)
    const fork = await session.fork()
    expect((await turn(fork, answer())).reason).toBe('completed')
    await Promise.all([session.close(), fork.close()])
    await succeeds(home.cli(['stop']))

    const before = provider.requests.length
    const { code, stderr } = await home.cli(['run', answer(), '--resume', session.id])
    expect([code, stderr, provider.requests.length]).toEqual([6, expect.stringContaining(spent), before])
    await using raised = await home.resume(session.id, {
      budget: Object.fromEntries(Object.keys(budget).map((key) => [key, 9999])),
    })
    expect((await turn(raised, answer())).reason).toBe('completed')
    expect(await raised.spending()).toMatchObject({ requests: 3, tokens: 3600, costUsd: expect.closeTo(0.018) })
  })

  test('a provider that reports no usage is held to an estimate', async () => {
    await using session = await home.open({ model: 'openai/home-made', budget: { tokens: 10 } })
    const chunk = { choices: [{ index: 0, delta: { content: 'Hi.' }, finish_reason: 'stop' }] }
    provider.faults.push((response) =>
      response
        .writeHead(200, { 'content-type': 'text/event-stream' })
        .end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`),
    )
    expect((await turn(session, 'Hi')).ofKind('notice')).toMatchObject([{ text: expect.stringContaining('estimates') }])
    expect((await turn(session, answer())).error).toMatchObject({ code: 'budget_exceeded' })
  })

  test('forks that ask at once cannot all have the last request', async () => {
    await using session = await home.open({ budget: { requests: 1 } })
    await using fork = await session.fork()
    const turns = await Promise.all([session, fork].map((one) => turn(one, answer())))
    expect(turns.map(({ error }) => error?.code).sort()).toEqual(['budget_exceeded', undefined])
  })

  test('a model must be allowed by the session and by config.yaml, and priced if cost is limited', async () => {
    configure({ session: { budget: { models: 'openai/*' } } })
    const before = provider.requests.length
    for (const [model, budget] of [
      ['anthropic/claude-sonnet-4-6', { models: ['*'] }],
      ['openai/gpt-5.5', { models: ['openai/gpt-5.4*'] }],
      ['openai/home-made', { costUsd: 100 }],
    ]) {
      await using session = await home.open({ model, budget })
      expect((await turn(session, answer())).reason).toBe('failed')
    }
    configure()
    expect(provider.requests).toHaveLength(before)
    const denied = await entries({ kind: 'model', verdict: 'denied', last: 3 })
    expect(denied.map(({ rule }) => rule)).toEqual(['session.budget.models', 'budget.models', 'budget.costUsd'])
  })
})

describe('a host that no rule allows', () => {
  const fetching = (name: string) => `curl -sf http://${name}.site.test`

  test('is refused unasked, even if every command is approved; the model and the owner are told', async () => {
    const prompt = running('curl -s https://a.site.test')
    const { stderr } = await home.cli(['run', prompt, '--approve', 'all', '--dir', folderWith()])
    expect(stderr).toContain(
      'Hutch blocked a.site.test:443: no rule of this sandbox allows it. The owner can allow it with "--allow a.site.test".',
    )
    expect(JSON.stringify(provider.last.body.messages.at(-1))).toContain('[Hutch blocked a.site.test:443')
  })

  test('becomes an approval: once, for the session, or denied for the turn', async () => {
    const asked = []
    const approveHost = ({ host }) => asked.push(host) && { a: 'once', b: 'session' }[host[0]]
    await using session = await home.open({ approve: () => true, approveHost })
    const twice = ['a', 'a', 'b', 'b', 'c', 'c'].map(fetching)
    const { results } = await turn(session, running(...twice, `${fetching('a2')} --noproxy '*'`))
    expect(results.map(({ isError }) => isError)).toEqual([false, false, false, false, true, true, false])
    expect(asked.map((host) => host.split('.')[0])).toEqual(['a', 'a', 'b', 'c', 'a2'])

    await using later = await home.resume(session.id)
    expect(await sh(later, `${fetching('b')}; ${fetching('a')}; echo $?`)).toBe('hello22')
    const rules = (await entries({ session: session.id, kind: 'connection' })).map(({ rule }) => rule)
    expect([...new Set(rules)]).toEqual(['approved once', 'approved for the session', 'owner', 'default'])
  })

  test('is asked about on a terminal', async () => {
    const run = home.terminal(['run', running(fetching('a')), '--dir', folderWith()])
    for (const [question, typed] of [
      ['in the sandbox?', 'y'],
      ['connect to a.site.test:80?', 's'],
    ]) {
      await expect.poll(() => run.stdout).toContain(question)
      run.child.stdin.write(`${typed}\n`)
    }
    expect(stripVTControlCharacters((await run.done).stdout)).toMatch(/hello\s+\[exit code 0\]/)
  })

  test('a question that is open when the turn is cancelled lets nothing through', async () => {
    const stop = new AbortController()
    const approveHost = () => new Promise(() => stop.abort())
    await using session = await home.open({ approve: () => true, approveHost })
    const before = web.requests.length
    expect((await turn(session, running(fetching('a')), { signal: stop.signal })).reason).toBe('cancelled')
    expect([web.requests.length, (await entries({ kind: 'approval', last: 1 }))[0].rule]).toEqual([before, 'no answer'])
  })
})

test('the agent runs env and takes two more turns, and the value appears only in headers to its own host', async () => {
  const value = 'a-real-secret-value'
  const env = { TOKEN: value }
  const first = await home.cli(
    [
      'run',
      running('env'),
      '--dir',
      folderWith(),
      '--approve',
      'all',
      '--allow',
      web.host,
      '--secret',
      `TOKEN=${web.host}`,
    ],
    { env },
  )
  const [, id] = /Session (\w+)/.exec(first.stderr)
  expect(provider.last.raw).toContain('TOKEN=hutch_secret_')
  for (const prompt of [running(`curl -s -H "X-Key: $TOKEN" ${web.url}`), answer()]) {
    await succeeds(home.cli(['run', prompt, '--resume', id, '--approve', 'all']))
  }
  expect(web.requests.at(-1).headers['x-key']).toBe(value)
  expect(JSON.stringify(provider.requests)).not.toContain(value)
})

test('the rules of config.yaml are for a sandbox that is given none, and --allow adds to them', async () => {
  configure({ network: { allow: ['npm'] } })
  const created = async (...flags) =>
    JSON.parse(await succeeds(home.cli(['sandbox', 'create', '--json', ...flags]))).network.allow
  expect([await created(), await created('--allow', 'a.test, b.test')]).toEqual([['npm'], ['npm', 'a.test', 'b.test']])
  await using session = await home.open({ network: { allow: [] } })
  expect((await session.sandbox.info()).network.allow).toEqual([])
  configure()
})

test('hutch audit has every model call, approval and apply, and filters, follows and exports them', async () => {
  const dir = folderWith({ file: 'a\n' })
  await using session = await home.open({ dir, approve: ({ command }) => command.startsWith('echo') })
  const following = home.spawn(process.execPath, [
    CLI,
    'audit',
    '--follow',
    '--json',
    '--session',
    session.id.slice(0, 8),
  ])
  await turn(session, running('echo b > file', 'rm \x1b[2Kfile'))
  writeFileSync(join(dir, 'file'), 'c\n')
  await expect(session.apply()).rejects.toMatchObject({ code: 'conflict' })
  writeFileSync(join(dir, 'file'), 'a\n')
  await session.apply()

  const lines = () =>
    following.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
  await expect
    .poll(() => lines().map(({ kind, verdict, rule }) => `${kind} ${verdict} ${rule}`))
    .toEqual([
      ...[
        'model allowed within budget',
        'approval allowed owner',
        'approval denied owner',
        'model allowed within budget',
      ],
      ...['apply denied conflict', 'apply allowed owner'],
    ])
  following.child.kill()
  const shown = await succeeds(
    home.cli(['audit', '--session', session.id, '--verdict', 'denied', '--target', 'RM', '--since', '1h']),
  )
  expect(shown).toMatch(/^[\d-]+ [\d:]+ +\w{12} +approval +denied +rm \\x1b\[2Kfile +\(owner\)\n$/)
  expect(await succeeds(home.cli(['audit', '--json', '--since', '2099-01-01']))).toBe('')
})
