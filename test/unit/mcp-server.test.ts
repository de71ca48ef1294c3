// The MCP server's guards and its clock, as pure functions: no test listens off loopback.
import { afterEach, expect, test, vi } from 'vitest'
import { forVisitor, patienceOn, requireOwnSite, withheldOn } from '../../src/mcp/http/admission.js'
import { HttpSessions } from '../../src/mcp/http/sessions.js'
import { Reporter } from '../../src/mcp/reporter.js'
import { HutchError } from '../../src/protocol/errors.js'
import { Client } from '../../src/sdk/client.js'
import { ON_BEHALF_OF } from '../../src/sdk/endpoint.js'
import { pickVariables } from '../../src/sdk/variables.js'

afterEach(() => void vi.useRealTimers())

test.each([
  [{ host: '127.0.0.1:4883' }, true],
  [{ host: '[::1]:4883' }, true],
  [{ host: '192.0.2.1' }, true],
  [{ host: 'LOCALHOST:1' }, true],
  [{ host: 'hutch.test', origin: 'https://hutch.test' }, true],
  [{}, false],
  [{ host: 'localhost.other.test' }, false],
  [{ host: 'other.test', origin: 'http://other.test' }, false],
  [{ host: 'localhost:4883', origin: 'http://localhost:3000' }, false],
  [{ host: 'localhost', origin: 'null' }, false],
])('a request with %j is let in: %s', (headers, isLetIn) => {
  const admit = expect(() => requireOwnSite(headers, ['Hutch.test']))
  if (isLetIn) admit.not.toThrow()
  else admit.toThrow(HutchError)
})

test('off loopback, a caller has only the liberties that a flag gives', () => {
  expect([withheldOn('127.0.0.1', [], {}), withheldOn('::1', [], {})]).toEqual([[], []])
  expect(withheldOn('0.0.0.0', [], {})).toEqual(['weak-isolation', 'client-urls', 'private-hosts'])
  expect(withheldOn('::', [], { 'weak-isolation': true })).toEqual(['client-urls', 'private-hosts'])
})

test('only a local client is given up soon after it hangs up, and --idle overrides that', () => {
  expect(patienceOn('127.0.0.1', [], undefined)).toEqual({ idleMs: 1_800_000, hungUpMs: 5000 })
  expect(patienceOn('127.0.0.1', [], 60_000)).toEqual({ idleMs: 60_000, hungUpMs: 60_000 })
  expect(patienceOn('127.0.0.1', ['hutch.test'], undefined).hungUpMs).toBe(1_800_000)
  expect(patienceOn('0.0.0.0', [], undefined).hungUpMs).toBe(1_800_000)
})

test("a visitor is lent none of the server's variables, and told no path of its host", () => {
  const options = { clientEnv: { OPENAI_API_KEY: 'a' } }
  const lent = (more = {}) => pickVariables(Client.for({ ...options, ...more }), ['OPENAI_API_KEY'])
  expect([lent(), lent({ [ON_BEHALF_OF]: { key: 'k', withheld: [] } })]).toEqual([options.clientEnv, {}])
  const failure = new HutchError('invalid_config', '/home/me/config.yaml is broken.', 'See /home/me.')
  expect(() => forVisitor(failure)).toThrow(/^The daemon cannot check the key \(invalid_config\)\.$/)
})

test('a key has 64 sessions at most', async () => {
  const sessions = new HttpSessions({ clientEnv: {}, tools: [] }, [], { idleMs: 60_000, hungUpMs: 60_000 })
  const [first] = Array.from({ length: 64 }, () => sessions.begin('one', {}))
  expect(() => sessions.begin('one', {})).toThrow('64 sessions')
  expect(sessions.begin('another', {}).key).toBe('another')
  await first.connection.close()
  expect(sessions.begin('one', {}).key).toBe('one')
  await sessions.close()
})

test('progress is the latest line, four times a second at most and every 5 s at least', async () => {
  vi.useFakeTimers()
  const sent = []
  const reporter = new Reporter(async (...message) => void sent.push(message))
  for (const text of ['one\n', 'two\nthree\n', '\n']) reporter.hear(text)
  await vi.advanceTimersByTimeAsync(6000)
  reporter[Symbol.dispose]()
  await vi.advanceTimersByTimeAsync(60_000)
  expect(sent).toEqual([
    [0.25, 'three'],
    [5.25, 'three'],
  ])
})
