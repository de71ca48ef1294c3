// Agents and their sessions, through OpenAI's own client.
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { expect, test } from 'vitest'
import { DONE, shell, use } from '../support/ghosts.js'
import { DIALECTS } from '../support/harnesses.js'
import { succeeds } from '../support/hutch.js'
import { all, CANCEL, failureOf, message, receiver, Served, statusOf, upTo } from '../support/openai.js'
import { Provider } from '../support/provider.js'
import { SLOW } from '../support/slow.js'

const provider = await Provider.start()
const served = await Served.start(provider)
const [client, stranger] = [await served.client(), await served.client('--project', 'other')]
const { agents } = client.beta
const { sessions } = agents
const hooks = await receiver()

const model = 'anthropic/claude-sonnet-4-6'
const IDLE = 'agent.session.idle'
const PNG = 'data:image/png;base64,iVBORw0KGgo='
const weather = { type: 'function', name: 'weather', description: 'Of a city', parameters: { type: 'object' } }
const since = (id: string, lastId: string) => sessions.events.stream(id, { headers: { 'Last-Event-ID': lastId } })
const turnsOf = (id: string) => all(sessions.turns.list(id, { order: 'asc' }))
const idsOf = (items) => items.map(({ id }) => id)

test('a saved agent works on the files of its environment, and leaves items, artifacts and a diff', async () => {
  const agent = await agents.create({
    ...{ model, name: 'Fixer', instructions: 'You mend otters.' },
    default_environment: {
      type: 'openai_hosted',
      env: { WHO: 'Pip' },
      setup_commands: [{ command: 'echo up > /tmp/set' }],
    },
  })
  const work =
    'cat /tmp/set a/é.txt; echo $WHO >> a/é.txt; mkdir ~/artifacts; printf "\\377" > ~/artifacts/one; echo 2 > ~/artifacts/two'
  const prompt = provider.script(
    { thinking: 'Hm.', text: 'Looking.', ...shell(work) },
    use('read_file', { path: 'absent' }),
    { text: 'It is mended, at some length.' },
  )
  const stream = await sessions.create({
    agent_id: agent.id,
    environment: {
      type: 'openai_hosted',
      files: [{ type: 'inline', path: '/workspace/a/é.txt', data: btoa('old\n') }],
    },
    input: [
      {
        role: 'user',
        content: [
          { type: 'input_text', text: prompt },
          { type: 'input_image', image_url: PNG },
        ],
      },
    ],
    stream: true,
  })
  const events = await all(stream.withResultCollection())
  const result = await stream.finalResult()
  const id = result.session_id
  expect([result.output_text, result.turn.usage.total_tokens]).toEqual(['It is mended, at some length.', 45])
  expect(provider.last.raw).toMatch(/coding agent.*You mend otters\..*iVBORw0KGgo=/s)

  const items = await all(sessions.items.list(id, { order: 'asc', limit: 2 }))
  expect(items).toMatchObject([
    { role: 'user', content: [{ text: prompt }, { image_url: PNG }] },
    { type: 'reasoning', summary: [{ text: 'Hm.' }] },
    { role: 'assistant', phase: 'commentary', content: [{ text: 'Looking.' }] },
    { type: 'command_execution', command: work, status: 'completed', output: expect.stringContaining('up\nold\n') },
    { type: 'mcp_call', name: 'read_file', status: 'failed', error: expect.stringContaining('absent') },
    { role: 'assistant', phase: 'final_answer' },
  ])
  expect(events.filter(({ type }) => type.endsWith('item.done')).map(({ item }) => item)).toEqual(items.slice(1))
  expect(await all(sessions.turns.items.list(result.turn_id, { session_id: id, limit: 4 }))).toEqual(items.toReversed())

  // The stream is taken up at any of its events.
  const brief = (list) => list.map(({ type, event_id, delta, item }) => ({ type, event_id, delta, item }))
  for (const [at, { event_id }] of events.slice(0, -1).entries())
    expect(brief(await upTo(since(id, event_id), IDLE))).toEqual(brief(events.slice(at + 1)))

  const content = await sessions.artifacts.forResult(result).content('/home/user/artifacts/one')
  expect([...new Uint8Array(await content.arrayBuffer())]).toEqual([255])
  for await (const artifact of sessions.artifacts.list(id, { limit: 1 }))
    await sessions.artifacts.delete(artifact.id, { session_id: id })
  await agents.update(agent.id, { instructions: 'You count herons.' })
  await sessions.update(id, { agent: { model: 'anthropic/claude-opus-4-6' } })
  expect((await sessions.stream(id, { input: provider.script(DONE) }).finalResult()).output_text).toBe('Done.')
  expect([
    provider.last.body.model,
    provider.last.raw.includes('You mend otters'),
    await all(sessions.artifacts.list(id)),
  ]).toEqual(['claude-opus-4-6', true, []])
  expect(await all(sessions.items.list(id, { limit: 1 }))).toHaveLength(8)

  const { hutch, usage } = await sessions.retrieve(id)
  const env = { HUTCH_URL: served.url, HUTCH_API_KEY: client.apiKey }
  expect([usage.total_tokens, await succeeds(served.home.cli(['diff', hutch.session_id], { env }))]).toEqual([
    60,
    expect.stringContaining('\n old\n+Pip'),
  ])
  expect((await served.home.cli(['apply', hutch.session_id, '--yes'], { env })).stderr).toContain('with no folder')
  const watching = all(await sessions.events.stream(id))
  expect([await sessions.delete(id), await watching]).toMatchObject([{ deleted: true }, []])
  expect(await succeeds(served.home.cli(['session', 'list', '--json'], { env }))).not.toContain(hutch.session_id)
})

for (const { harness, models, shell, tool } of DIALECTS) {
  const options = { timeout: 600_000, ...(['codex', 'pi'].includes(harness) && SLOW) }
  test(`${harness} follows its instructions, runs a command and calls the caller's function`, options, async () => {
    const calls = [shell('echo $((6 * 7))'), tool('fn__weather', { city: 'Oslo' })]
    const stream = await sessions.create({
      agent: { model: `${harness}:${models[0]}`, instructions: 'You count herons.', tools: [weather] },
      input: provider.script(...calls.map((call) => ({ calls: [call] })), DONE),
      ...{ stream: true, toolHandlers: { weather: ({ city }) => `Sleet in ${city}` } },
    })
    const { output_text, session_id: id } = await stream.finalResult()
    expect([
      output_text,
      provider.last.raw.includes('You count herons.'),
      provider.last.raw.includes('Sleet in Oslo'),
    ]).toEqual(['Done.', true, true])
    expect(await all(sessions.items.list(id, { order: 'asc' }))).toMatchObject([
      { role: 'user' },
      { type: 'command_execution', output: expect.stringContaining('42') },
      { type: 'function_call', name: 'weather', arguments: { city: 'Oslo' }, status: 'completed' },
      { type: 'function_call_output', output: expect.stringContaining('Sleet in Oslo') },
      { phase: 'final_answer' },
    ])
    expect((await sessions.retrieve(id)).hutch.harness).toBe(harness)
    await sessions.delete(id)
  })
}

test('a command that no rule fits waits for an answer, and is denied when none comes', async () => {
  const agent = { model, commands: { allow: ['true'] } }
  const { id } = await sessions.create({
    agent,
    input: provider.script(shell('echo first'), shell('echo second'), DONE),
  })
  const answer = async (decision: string) => {
    await statusOf(client, id).toBe('requires_action')
    const [{ request_id, request, turn_id }] = (await sessions.retrieve(id)).required_actions
    const event = {
      type: 'agent.session.input.mcp_approval_request_result',
      request_id,
      response: { type: 'mcp_tool_call', decision },
    }
    expect(await failureOf(sessions.events.create(id, { events: [message('Lost?'), event, event] }))).toMatchObject({
      status: 400,
      param: 'events[2].request_id',
    })
    expect((await sessions.turns.retrieve(turn_id, { session_id: id })).status).toBe('waiting')
    await sessions.events.create(id, { events: [event] })
    return request.arguments.command
  }
  expect([await answer('approve'), await answer('deny')]).toEqual(['echo first', 'echo second'])
  await statusOf(client, id).toBe('idle')

  served.configure('agents: { approvalTimeoutMs: 200 }')
  const events = await all(sessions.stream(id, { input: provider.script(shell('echo third'), DONE) }))
  served.configure()
  expect(events.flatMap(({ session }) => session?.status ?? [])).toEqual([
    'in_progress',
    'requires_action',
    'in_progress',
    'idle',
  ])
  const commands = (await all(sessions.items.list(id, { order: 'asc' }))).filter(({ command }) => command)
  expect([commands.map(({ status }) => status), (await turnsOf(id)).length]).toEqual([
    ['completed', 'failed', 'failed'],
    2,
  ])
})

test('a cancel ends the running turn and no other, and a full queue refuses a whole batch', async () => {
  const { id } = await sessions.create({ agent: { model }, input: provider.script(shell('sleep 600')) })
  await expect.poll(() => all(sessions.items.list(id))).toHaveLength(2)
  const flood = Array.from({ length: 100 }, () => message('Hello'))
  expect(await failureOf(sessions.events.create(id, { events: flood }))).toMatchObject({
    status: 429,
    type: 'rate_limit_error',
  })
  const events = upTo(await sessions.events.stream(id), IDLE)
  await sessions.events.create(id, { events: [message(provider.script(DONE)), CANCEL] })
  expect((await events).flatMap(({ turn }) => turn?.status ?? [])).toEqual([
    'queued',
    'in_progress',
    'cancelled',
    'queued',
    'in_progress',
    'completed',
  ])

  provider.failNext(400, {}, 'The otter is too long')
  await sessions.events.create(id, { events: [CANCEL] })
  await expect(sessions.stream(id, { input: 'Hello' }).finalResult()).rejects.toMatchObject({
    turn: { status: 'failed', error: { message: expect.stringContaining('The otter is too long') } },
  })
})

test.each(['SIGKILL', 'SIGTERM'])(
  'what was accepted is done once, however it is repeated, across a %s',
  async (signal) => {
    const request = { agent: { model, tools: [weather] }, input: provider.script(use('fn__weather', {}), DONE) }
    const create = () => sessions.create(request, { headers: { 'Idempotency-Key': signal } })
    const [{ id }, twin] = await Promise.all([create(), create()])
    const before = await upTo(since(id, '0'), 'agent.session.requires_action')
    const events = [message(provider.script({ text: 'Second.' }))]
    const post = () => sessions.events.create(id, { events, 'Idempotency-Key': 'one' }).asResponse()
    expect((await Promise.all([post(), post(), post()])).map(({ status }) => status)).toEqual([202, 202, 202])

    await served.restart(signal)
    expect([twin.id, (await create()).id, (await post()).status]).toEqual([id, id, 202])
    const other = sessions.events.create(id, { events: [message('Other')], 'Idempotency-Key': 'one' })
    expect(await failureOf(other)).toMatchObject({ status: 409, param: 'Idempotency-Key' })

    const after = await upTo(since(id, before.at(-1).event_id), 'agent.session.requires_action')
    const answer = ({
      session: {
        required_actions: [{ turn_id, call_id }],
      },
    }) =>
      sessions.events.create(id, {
        events: [{ type: 'agent.session.input.tool_result', turn_id, call_id, success: false, error: 'No such city' }],
      })
    expect(await failureOf(answer(before.at(-1)))).toMatchObject({ status: 400, param: 'events[0].call_id' })
    await answer(after.at(-1))
    const rest = await upTo(since(id, after.at(-1).event_id), IDLE)
    expect(await turnsOf(id)).toMatchObject([{ status: 'completed' }, { status: 'completed' }])
    expect(provider.last.raw).toMatch(/Hutch was restarted.*No such city/)
    const named = (list) => list.map(({ type, event_id }) => `${type} ${event_id}`)
    expect(named(await upTo(since(id, '0'), IDLE))).toEqual(named([...before, ...after, ...rest]))
  },
)

test('a session stops at its spending limit, and one whose set-up fails takes no further message', async () => {
  served.configure(`prices: { ${model}: { input: 1000, output: 0 } }`)
  const input = provider.script(shell('true'), DONE)
  const { session } = (
    await all(sessions.create({ agent: { model }, input, spend_control: { limit: 1 }, stream: true }))
  ).at(-1)
  const post = (id: string) => sessions.events.create(id, { events: [message('Hello')] })
  expect([session, await turnsOf(session.id), await failureOf(post(session.id))]).toMatchObject([
    { status: 'budget_reached', spend_control: { limit: 1, consumed: 1 } },
    [{ error: { code: 'session_budget_exceeded' } }],
    { status: 429, code: 'budget_exceeded' },
  ])
  await sessions.update(session.id, { spend_control: null })
  const again = sessions.stream(session.id, { input: provider.script({ text: 'Again.' }) })
  expect((await again.finalResult()).output_text).toBe('Again.')
  served.configure()

  const environment = {
    type: 'openai_hosted',
    setup_commands: [{ command: 'pwd; exit 7', cwd: '/tmp' }, { command: 'true' }],
  }
  const failed = (await all(sessions.create({ agent: { model }, environment, input: 'Hello', stream: true }))).at(
    -1,
  ).session
  expect([failed, await failureOf(post(failed.id))]).toMatchObject([
    { status: 'failed', error: expect.stringMatching(/code 7.*\/tmp/s) },
    { status: 409 },
  ])
})

test("an environment reaches only what it names, and idle sessions give way within a project's quota", async () => {
  await succeeds(served.home.cli(['project', 'set', 'small', '--sandboxes', '1']))
  const own = (await served.client('--project', 'small')).beta.agents.sessions
  const run = async (network) => {
    const input = provider.script(shell(`curl -sS -m 20 -d x ${hooks.url}/${network.access}`), DONE)
    const stream = await own.create({
      agent: { model },
      environment: { type: 'openai_hosted', network },
      input,
      stream: true,
    })
    return (await stream.finalResult()).output_text
  }
  expect([
    await run({ access: 'disabled' }),
    await run({ access: 'restricted', allowed_domains: [hooks.url] }),
  ]).toEqual(['Done.', 'Done.'])
  expect(hooks.posts.splice(0).map(({ path }) => path)).toEqual(['/restricted'])
  await own.create({ agent: { model }, input: provider.script(shell('sleep 600')) })
  await succeeds(served.home.cli(['project', 'rm', 'small']))
  expect(await failureOf(own.list())).toMatchObject({ status: 401, type: 'authentication_error' })
})

test('lists are paged and filtered, and a cursor outlasts what it names', async () => {
  const own = (await served.client('--project', 'lists')).beta.agents
  const made = []
  for (const name of 'abcde') made.push(await own.create({ model, name }))
  expect([idsOf(await all(own.list({ limit: 2, order: 'asc' }))), await own.retrieve(made[0].id)]).toEqual([
    idsOf(made),
    made[0],
  ])
  const one = await own.sessions.create({
    agent: { ...made[0], instructions: 'Edited' },
    metadata: { 'a."b': '1', c: '2' },
  })
  const two = await own.sessions.create({
    agent_id: made[1].id,
    metadata: { c: '2' },
    expires_after: { anchor: 'last_active_at', minutes: 5 },
  })
  const listed = async (query) => idsOf(await all(own.sessions.list(query)))
  expect([
    await listed({ metadata: { c: '2' } }),
    await listed({ metadata: { 'a."b': '1', c: '2' } }),
    await listed({ agent_id: made[1].id }),
  ]).toEqual([[two.id, one.id], [one.id], [two.id]])
  for await (const { id } of own.list({ limit: 2 })) await own.delete(id)
  expect([await all(own.list()), await own.sessions.retrieve(one.id)]).toMatchObject([
    [],
    { status: 'idle', agent: { name: 'a', instructions: 'Edited' } },
  ])

  const db = new Sqlite(join(served.home.folder, 'hutch.db'))
  const watching = all(await own.sessions.events.stream(two.id))
  db.prepare(`UPDATE hosted_sessions SET json = json_set(json, '$.activeAt', 0) WHERE id IN (?, ?)`).run(one.id, two.id)
  db.close()
  await watching
  expect(await listed({})).toEqual([one.id])
})

const deep = Array.from({ length: 2000 }).reduce((inner) => ({ inner }), {})
const hosted = (more: object) => ({ environment: { type: 'openai_hosted', ...more } })
const file = (path: string) => ({ type: 'inline', path, data: '' })

test.each([
  ['surprise', { surprise: 1 }],
  ['vault_ids', { vault_ids: ['v'] }],
  ['review', { review: 'auto_review' }],
  ['input', { input: ' \n' }],
  ['input', { stream: true }],
  [
    'input[0].content[0].image_url',
    { input: [{ role: 'user', content: [{ type: 'input_image', image_url: hooks.url }] }] },
  ],
  ['events[0].type', { events: [{ type: 'agent.session.input.set_outcome' }] }],
  ['agent.model', { agent: {} }],
  ['agent.model', { agent: { model: 'gpt-5.5' } }],
  ['agent.model', { agent: { model: `emacs:${model}` } }],
  ['agent.model', { agent: { model: `codex:${model}` } }],
  ['agent.model', { agent: { model: 'xai/grok-4' } }],
  ['agent.reasoning.effort', { agent: { model, reasoning: { effort: 'high' } } }],
  ['agent.multi_agent.enabled', { agent: { model, multi_agent: { enabled: true } } }],
  ['agent.text.format.type', { agent: { model, text: { format: { type: 'json_schema', schema: {} } } } }],
  ['agent.tools[1].type', { agent: { model, tools: [weather, { type: 'web_search' }] } }],
  ['agent.tools[0].parameters', { agent: { model, tools: [{ ...weather, parameters: deep }] } }],
  ['environment.type', { environment: { type: 'self_hosted', workspace_directory: '/' } }],
  ['environment.packages.npm', hosted({ packages: { npm: ['left-pad'] } })],
  ['environment.files[0].path', hosted({ files: [file('/workspace/../etc/passwd')] })],
  ['environment.files', hosted({ files: [file('/workspace/a'), file('/workspace/a/b')] })],
  ['environment.network.allowed_domains[0]', hosted({ network: { access: 'restricted', allowed_domains: ['a b'] } })],
])('a session is refused for its %s (%#)', async (param, body) => {
  expect(await failureOf(stranger.beta.agents.sessions.create({ agent: { model }, ...body }))).toMatchObject({
    status: 400,
    type: 'invalid_request_error',
    param,
  })
  expect(await all(stranger.beta.agents.sessions.list())).toEqual([])
})

test("every failure has OpenAI's shape, and a narrower key stays narrow", async () => {
  const { id } = await sessions.create({ agent: { model } })
  const reader = (await served.client('--read-only')).beta.agents.sessions
  const failures = [
    served.using('hutch_wrong').models.list(),
    reader.events.create(id, { events: [CANCEL] }),
    sessions.list({ fleet_id: 'f' }),
    sessions.list({ limit: 101 }),
    sessions.items.list(id, { after: 'nonsense' }),
    since(id, 'evt_nonsense'),
    sessions.subagents.list(id),
    agents.automations.create({}),
    client.chat.completions.create({ model, messages: [] }),
    agents.vaults.list(),
    client.post('/agents', { body: '{', headers: { 'content-type': 'application/json' } }),
    client.post('/agents', { body: '{}', headers: { 'content-type': 'text/plain' } }),
  ]
  const shape = (status: number, param = null) => ({
    status,
    param,
    ...{ type: expect.any(String), code: expect.any(String), message: expect.any(String) },
  })
  expect(await Promise.all(failures.map(failureOf))).toMatchObject([
    ...[
      shape(401),
      shape(403),
      shape(400, 'fleet_id'),
      shape(400, 'limit'),
      shape(400, 'after'),
      shape(400, 'Last-Event-ID'),
    ],
    ...[shape(404), shape(404), { ...shape(404), message: expect.stringContaining('/v1/responses') }, shape(404)],
    ...[shape(400), { ...shape(400), message: expect.stringContaining('Content-Type') }],
  ])
  expect((await reader.retrieve(id)).id).toBe(id)
})

test("on every route, another project's ids get the very answer that missing ones get", async () => {
  const input = provider.script(shell('mkdir ~/artifacts; echo > ~/artifacts/a'), DONE)
  const { session_id: id, turn_id: turnId } = await (
    await sessions.create({ agent: { model }, input, stream: true })
  ).finalResult()
  const own = {
    'agents/sessions': id,
    agents: (await agents.create({ model })).id,
    responses: (await client.responses.create({ model, input: 'Hello' })).id,
    webhook_endpoints: (await client.webhooks.create({ name: 'a', url: hooks.url, event_types: ['response.failed'] }))
      .id,
  }
  const [{ id: artifactId }] = await all(sessions.artifacts.list(id))
  const bodies = { events: { events: [CANCEL] }, test: { event_type: 'response.failed' } }
  const { paths } = await client.get('/openapi.json')
  const routes = Object.entries(paths).flatMap(([path, methods]) => {
    const real = own[/^\/v1\/(.*?)\/{id}/.exec(path)?.[1]]
    return real ? Object.keys(methods).map((method) => [method, path.slice(3), real]) : []
  })
  const asks = routes.map(([method, path, real]) => [
    real,
    (id: string) =>
      stranger[method](
        path.replace('{id}', id).replace('{turnId}', turnId).replace('{artifactId}', artifactId),
        method === 'post' ? { body: bodies[path.split('/').at(-1)] ?? {} } : {},
      ),
  ])
  asks.push(
    [own.agents, (id) => stranger.beta.agents.sessions.create({ agent_id: id })],
    [own.agents, (id) => stranger.responses.create({ model: id, input: 'Hello' })],
    [own.agents, (id) => stranger.models.retrieve(id)],
    [own.responses, (id) => stranger.responses.create({ model, input: 'Hello', previous_response_id: id })],
  )
  for (const [real, ask] of asks) {
    const missing = real.replace(/.{12}$/, '0'.repeat(12))
    const [theirs, none] = [await failureOf(ask(real)), await failureOf(ask(missing))]
    expect([theirs.status, JSON.stringify(theirs).replaceAll(real, missing)]).toEqual([404, JSON.stringify(none)])
  }
  expect([routes.length, JSON.stringify(await stranger.models.list()).includes(own.agents), served.faults]).toEqual([
    25,
    false,
    '',
  ])
})
