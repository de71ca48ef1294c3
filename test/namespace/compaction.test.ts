// The builtin harness, in a context that is too small for it.
import { afterEach, expect, test } from 'vitest'
import { Home, turn } from '../support/hutch.js'
import { Provider } from '../support/provider.js'

const provider = await Provider.start()
const home = new Home(provider.variables)
home.configure('{ sandbox: { backend: namespace }, providers: { anthropic: { contextTokens: 10000 } } }')
afterEach(() => {
  provider.summarise = undefined
})

const isSummary = ({ body }) => JSON.stringify(body.system).includes('You summarise')
const calls = ['one', 'two'].map((word) => ['run_command', { command: `echo ${word}` }])

/** Its second turn fills the context with a reply that has two calls. */
async function fill(session) {
  const first = provider.script({ text: `Old words. ${'More. '.repeat(1000)}` })
  await turn(session, first)
  const before = provider.requests.length
  const task = provider.script(
    { calls, response: { usage: { input_tokens: 9000, output_tokens: 5 } } },
    { text: 'Done.' },
  )
  return { ...(await turn(session, task)), first, task, requests: provider.requests.slice(before) }
}

test('before the context fills, a summary takes the place of what is old, and the log keeps it', async () => {
  await using session = await home.open({ approve: () => true })
  provider.summarise = () => ({ content: 'We chose tabs.' })
  const { reason, ofKind, requests, first, task } = await fill(session)
  expect([reason, ofKind('compaction').length, requests.map(isSummary)]).toEqual(['completed', 1, [false, true, false]])
  const kept = ['We chose tabs.', first, task, 'echo two', 'Old words.'].map((text) => provider.last.raw.includes(text))
  expect(kept).toEqual([true, true, true, true, false])
  expect(JSON.stringify(await session.history())).toContain('Old words.')

  await session.rewind(1)
  await turn(session, provider.script({ text: 'Hi.' }))
  expect(['Old words.', 'We chose tabs.'].map((text) => provider.last.raw.includes(text))).toEqual([true, false])
})

test.each([
  ['is empty', { content: ' ' }, 'empty summary'],
  ['fails', { error: { message: 'No summary for you' }, status: 400 }, 'No summary for you'],
])('if the summary %s, the history is kept and the user is told', async (_, response, why) => {
  await using session = await home.open({ approve: () => true })
  provider.summarise = () => response
  const { reason, ofKind } = await fill(session)
  expect([reason, ofKind('compaction'), ofKind('notice')]).toMatchObject([
    'completed',
    [],
    [{ text: expect.stringContaining(why) }],
  ])
  expect(provider.last.raw).toContain('Old words.')
})

test('a 429 is tried again, and only an overflow is compacted', async () => {
  await using session = await home.open()
  provider.summarise = () => ({ content: 'In short.' })
  await turn(session, provider.script({ text: 'Old words.' }))
  const compactionsAfter = async (...faults) => {
    for (const [status, message] of faults) provider.failNext(status, { 'retry-after': '0' }, message)
    const { ofKind, reason } = await turn(session, provider.script({ text: 'Fine.' }))
    return [reason, ofKind('compaction').length]
  }
  expect(await compactionsAfter([429, 'Too many tokens per minute for this context length'])).toEqual(['completed', 0])
  expect(await compactionsAfter([400, 'Bad request'])).toEqual(['failed', 0])
  expect(await compactionsAfter([400, 'prompt is too long: 210000 tokens > 200000 maximum'])).toEqual(['completed', 1])
  expect(['In short.', 'Old words.'].map((text) => provider.last.raw.includes(text))).toEqual([true, false])
})
