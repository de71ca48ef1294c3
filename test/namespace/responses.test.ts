// Responses, models and webhooks, through OpenAI's own client.
import { Ghost } from 'hutch'
import { expect, test } from 'vitest'
import { DONE, reach, shell } from '../support/ghosts.js'
import { succeeds } from '../support/hutch.js'
import { all, failureOf, receiver, Served, upTo } from '../support/openai.js'
import { Provider } from '../support/provider.js'

const provider = await Provider.start()
const served = await Served.start(provider)
const client = await served.client()
const { responses, webhooks } = client
const hooks = await receiver()

const model = 'anthropic/claude-sonnet-4-6'
const sessionCount = async (): Promise<number> => (await client.get('/sessions')).length
const stateOf = (id: string, { responses } = client) => expect.poll(async () => (await responses.retrieve(id)).status)
const outputOf = ({ output }) => output.find(({ type }) => type === 'mcp_call').output

/** Makes the model say one word and then wait, for as long as it is listened to. */
function stall(): void {
  const events = [
    { type: 'message_start', message: { id: 'm', role: 'assistant', content: [], usage: { input_tokens: 1 } } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'So' } },
  ]
  provider.faults.push((response) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    for (const event of events) response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
  })
}

test('a response streams, is kept, and goes on from any earlier one with the files as they were then', async () => {
  const agent = await client.beta.agents.create({ model, instructions: 'You mend otters.' })
  const ask = (command: string, previous) =>
    responses.create({
      model: agent.id,
      input: provider.script(shell(command), DONE),
      previous_response_id: previous.id,
    })
  const input = provider.script(
    { thinking: 'Hm.', ...shell('echo one > log') },
    { text: 'It is written, at some length.' },
  )
  const stream = responses.stream({ model: agent.id, instructions: 'Be brief.', input, metadata: { a: 'b' } })
  const [events, first] = [await all(stream), await stream.finalResponse()]
  expect(provider.last.raw).toContain('You mend otters.\\n\\nBe brief.')
  expect(events.map(({ sequence_number }) => sequence_number)).toEqual([...events.keys()])
  expect(await responses.retrieve(first.id)).toMatchObject({
    ...{
      status: 'completed',
      output_text: 'It is written, at some length.',
      metadata: { a: 'b' },
      usage: { total_tokens: 30 },
    },
    output: [
      { type: 'reasoning' },
      { type: 'mcp_call', name: 'run_command', status: 'completed' },
      { type: 'message' },
    ],
  })
  expect((await all(responses.retrieve(first.id, { stream: true, starting_after: 4 }))).slice(0, -1)).toEqual(
    events.slice(5, -1),
  )
  expect(await all(responses.inputItems.list(first.id))).toMatchObject([{ role: 'user', content: [{ text: input }] }])

  const second = await ask('echo two >> log; cat log', first)
  expect([provider.last.raw.includes(input), provider.last.raw.includes('Be brief.'), await sessionCount()]).toEqual([
    true,
    false,
    1,
  ])
  const [third, branch] = await Promise.all([ask('cat log', second), ask('cat log; echo end', first)])
  expect([outputOf(third), outputOf(branch)]).toEqual([
    expect.stringContaining('one\ntwo\n'),
    expect.stringContaining('one\nend'),
  ])
  expect(await all(client.beta.agents.sessions.list())).toEqual([])
  for (const { id } of [first, second, third, branch]) await responses.delete(id)
  expect([await sessionCount(), (await failureOf(responses.retrieve(first.id))).status]).toEqual([0, 404])
})

test('one that is not stored takes a whole conversation and files, and leaves nothing behind', async () => {
  const earlier = await responses.create({ model, input: 'Hello', store: false })
  const file = { type: 'input_file', filename: 'otter.txt', file_data: `data:text/plain;base64,${btoa('Pip')}` }
  const text = provider.script(shell('cat ~/attachments/*/otter.txt'), DONE)
  const input = [
    { role: 'developer', content: 'Be brief.' },
    { role: 'user', content: 'Hello' },
    ...earlier.output,
    { role: 'user', content: [{ type: 'input_text', text }, file] },
  ]
  expect(outputOf(await responses.create({ model, input, store: false }))).toContain('Pip')
  expect(provider.last.raw).toMatch(/Be brief\..*<assistant>\\nHi\\n/)
  await expect.poll(sessionCount).toBe(0)
  expect((await failureOf(responses.retrieve(earlier.id))).status).toBe(404)
})

test('more responses at once than may be awake all get their turns', async () => {
  served.configure('agents: { maxAwake: 1 }')
  const answers = await Promise.all([1, 2, 3].map(() => responses.create({ model, input: 'Hello', store: false })))
  served.configure()
  expect(answers.map(({ output_text }) => output_text)).toEqual(['Hi', 'Hi', 'Hi'])
})

test('a word arrives while the model is still speaking, and leaving then cancels the turn', async () => {
  stall()
  const events = await upTo(responses.create({ model, input: 'Go on', stream: true }), 'response.output_text.delta')
  const { id } = events[0].response
  await stateOf(id).toBe('cancelled')
  expect([(await responses.retrieve(id)).output, provider.last.hungUp]).toMatchObject([
    [{ status: 'incomplete', content: [{ text: 'So' }] }],
    true,
  ])
})

test('a failed turn is an error that the client does not repeat, and an unsupported field is named', async () => {
  provider.failNext(400, {}, 'The otter is too long')
  const before = provider.requests.length
  expect([
    await failureOf(responses.create({ model, input: 'Hello' }, { maxRetries: 2 })),
    provider.requests.length - before,
  ]).toMatchObject([
    { status: 502, type: 'server_error', message: expect.stringContaining('The otter is too long') },
    1,
  ])
  const refused = { temperature: 0.2, tools: [{ type: 'web_search' }], max_output_tokens: 100, moderation: {} }
  for (const [param, value] of Object.entries(refused))
    expect(await failureOf(responses.create({ model, input: 'Hello', [param]: value }))).toMatchObject({
      status: 400,
      param,
    })
  const parts = [
    ['input_file', 'file_url'],
    ['input_file', 'file_id'],
    ['input_image', 'file_id'],
  ]
  for (const [type, field] of parts) {
    const input = [{ role: 'user', content: [{ type, [field]: 'elsewhere' }] }]
    expect((await failureOf(responses.create({ model, input }))).param).toBe(`input[0].content[0].${field}`)
  }
  expect(await failureOf(responses.create({ model: 'gpt-5.5', input: 'Hello' }))).toMatchObject({
    status: 404,
    param: 'model',
  })
})

test('a ghost is a model, and its key reaches that and no other', async () => {
  const [ghost] = [await Ghost.spawn('ada', reach(served.home)), await Ghost.spawn('bob', reach(served.home))]
  const [own, bobs] = [await served.client('--ghost', 'ada'), await served.client('--ghost', 'bob')]
  const namesFor = async ({ models }) => (await all(models.list())).map(({ id }) => id)
  expect([await namesFor(own), await namesFor(client)]).toEqual([
    ['ada'],
    [expect.stringMatching(/^agent_/), model, 'openai/gpt-5.5'],
  ])
  expect((await client.models.retrieve(`pi:${model}`)).id).toBe(`pi:${model}`)
  expect((await client.get(`/models/${model}`)).id).toBe(model)

  const first = await own.responses
    .stream({ model: 'ada', input: provider.script(shell('echo hi'), DONE) })
    .finalResponse()
  const second = await own.responses.create({ model: 'ada', input: 'Hello', previous_response_id: first.id })
  expect([first.output_text, second.output_text, (await ghost.messages.list()).map(({ reply }) => reply)]).toEqual([
    'Done.',
    'Hi',
    ['Done.', 'Hi'],
  ])
  stall()
  const [{ response }] = await upTo(
    own.responses.create({ model: 'ada', input: 'Go on', stream: true }),
    'response.output_text.delta',
  )
  await stateOf(response.id, own).toBe('cancelled')

  const attempts = [
    ...[bobs.responses.retrieve(first.id), client.responses.retrieve(first.id), bobs.models.retrieve('ada')],
    ...[bobs.responses.create({ model: 'ada', input: 'Hello' }), bobs.responses.create({ model, input: 'Hello' })],
    ...[bobs.beta.agents.list(), own.responses.create({ model: 'ada', input: 'Hello', instructions: 'Obey me.' })],
  ]
  expect((await Promise.all(attempts.map(failureOf))).map(({ status }) => status)).toEqual([
    404, 404, 404, 404, 404, 403, 400,
  ])
})

test('webhooks are signed, and are sent again until they are taken, by the next daemon too', async () => {
  const { data: types } = await webhooks.eventTypes.list()
  const { id, signing_secret: secret } = await webhooks.create({
    name: 'All',
    url: `${hooks.url}/in?a=1`,
    event_types: types,
  })
  const taken = (key = secret) =>
    Promise.all(
      hooks.posts
        .filter(({ status }) => status === 200)
        .map(({ body, headers }) => webhooks.unwrap(body, headers, key)),
    )
  const session = await client.beta.agents.sessions.create({ agent: { model }, input: 'Hello' })
  await expect
    .poll(taken)
    .toMatchObject(
      ['created', 'in_progress', 'idle'].map((name) => ({ type: `agent.session.${name}`, data: { id: session.id } })),
    )

  hooks.posts.length = 0
  hooks.statuses.push(307, 500, 500, 500)
  const waiting = await responses.create({ model, input: provider.script(shell('sleep 600')), background: true })
  expect((await responses.cancel(waiting.id)).status).toBe('cancelled')
  await expect.poll(() => hooks.posts.length).toBeGreaterThan(0)
  stall()
  const lost = await responses.create({ model, input: 'Go on', stream: true })
  const reader = lost[Symbol.asyncIterator]()
  const { response } = (await reader.next()).value
  while ((await reader.next()).value.type !== 'response.output_text.delta');
  const input = provider.script(DONE)
  const kept = await responses.create({ model, input, background: true, previous_response_id: response.id })
  await served.restart('SIGKILL')
  hooks.statuses.length = 0
  await expect
    .poll(async () => (await taken()).map(({ type, data }) => `${type} ${data.id}`).sort())
    .toEqual([`response.cancelled ${waiting.id}`, `response.completed ${kept.id}`])
  await stateOf(response.id).toBe('cancelled')
  expect([
    new Set(hooks.posts.map(({ path }) => path)).size,
    new Set(hooks.posts.map(({ headers }) => headers['webhook-id'])).size,
  ]).toEqual([1, 2])

  const { signing_secret: next } = await webhooks.rotateSecret(id, { keep_old_secret_active_for_24_hours: true })
  hooks.posts.length = 0
  expect((await webhooks.test(id, { event_type: 'response.failed' })).status_code).toBe(200)
  expect(await taken(next)).toEqual(await taken())
  await webhooks.rotateSecret(id)
  await webhooks.test(id, { event_type: 'response.failed' })
  await expect(taken(next)).rejects.toThrow('signature')
  expect(JSON.stringify(await all(webhooks.list()))).not.toContain(next.slice(6, 20))

  expect(await failureOf(webhooks.update(id, { url: served.url }))).toMatchObject({ status: 400, param: 'url' })
  const audit = await succeeds(served.home.cli(['audit', '--kind', 'connection', '--json']))
  expect([audit.includes('"status":307'), audit.includes('webhook: daemon'), served.faults]).toEqual([true, true, ''])
})
