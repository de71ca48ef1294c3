// E2B's own packages, pointed at `hutch serve` by nothing but the variables that `hutch e2b env` prints:
// - newer: on Node 24, with the vm backend.
// - older: on the Node that runs vitest, with the namespace backend.
import { once } from 'node:events'
import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import { expect, inject, onTestFinished } from 'vitest'
import { CLI, Home, succeeds, urlOf } from './hutch.js'
import { SLOW } from './slow.js'

export const isNewer = inject('generation') === 'newer'
export const e2b = await (isNewer ? import('e2b') : import('e2b-older'))
export const interpreter = await (isNewer ? import('@e2b/code-interpreter') : import('e2b-older-interpreter'))

/** For a test whose time goes into emulation, and which `npm test` therefore runs with the older client alone. */
export const SLOW_ON_VM = isNewer ? SLOW : {}

export const home = new Home()

/** Starts the daemon, with further `settings` in config.yaml and further variables of its own. */
export async function serve(settings = {}, variables = {}): Promise<void> {
  home.configure(JSON.stringify({ sandbox: { backend: isNewer ? 'vm' : 'namespace' }, ...settings }))
  Object.assign(home.env, variables)
  const url = await urlOf(home.spawn(process.execPath, [CLI, 'serve', '--port', '0']))
  const exports = await succeeds(home.cli(['e2b', 'env']))
  for (const [, name, value] of exports.matchAll(/^export (\w+)=(.*)$/gm)) process.env[name] = value
  expect(process.env).toMatchObject({ E2B_API_URL: url, E2B_API_KEY: expect.stringMatching(/^e2b_[\da-f]+$/) })
}

/** A first use builds a snapshot, on a machine that other tests keep busy. */
export const PATIENT = { timeoutMs: 1_800_000, requestTimeoutMs: 200_000 }

/** It is killed when the test ends. */
export async function create(options = {}, { Sandbox } = e2b) {
  const sandbox = await Sandbox.create({ ...PATIENT, ...options })
  onTestFinished(() => sandbox.kill())
  return sandbox
}

export const sh = async (sandbox, command: string, options = {}): Promise<string> =>
  (await sandbox.commands.run(command, options)).stdout.trimEnd()

/** What `promise` rejects with, which must be of exactly that class of the client's. */
export async function failure(promise: Promise<unknown>, type: string, client = e2b) {
  const error = await promise.then(
    () => expect.unreachable(`There was no ${type}.`),
    (thrown) => thrown,
  )
  expect([error.constructor.name, error.message]).toEqual([type, error.message])
  expect(error).toBeInstanceOf(client[type])
  return error
}

/** A request to one of `getHost`'s names, as a resolver that knows it would bring it to the daemon. */
export async function visit(host: string, path = '/', headers = {}) {
  const [response] = await once(
    request(new URL(path, process.env.E2B_API_URL), { headers: { host, ...headers }, agent: false }).end(),
    'response',
  )
  return { status: response.statusCode, text: await text(response) }
}
