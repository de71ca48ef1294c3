// Each source of credentials, through the CLI: a real Secret Service and a real Vault, and mocks of the two clouds.
import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { chmodSync, existsSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { folderWith } from '../support/folders.js'
import { Home, succeeds, turn } from '../support/hutch.js'
import { Provider } from '../support/provider.js'
import { freePort, site } from '../support/web.js'

const provider = await Provider.start()
const { key } = provider
const read = (home: Home, name: string) => readFileSync(join(home.folder, name), 'utf8')

const services = []
afterAll(() => {
  for (const service of services) service.kill()
})

function startService(program: string, args: string[], env = {}) {
  const folder = folderWith()
  services.push(
    spawn(program, args, { env: { PATH: process.env.PATH, HOME: folder, XDG_RUNTIME_DIR: folder, ...env } }),
  )
  return services.at(-1)
}

async function startKeystore() {
  const bus = startService('dbus-daemon', [
    '--nofork',
    '--print-address',
    `--config-file=${folderWith({ conf: BUS })}/conf`,
  ])
  const variables = { DBUS_SESSION_BUS_ADDRESS: `${await once(bus.stdout, 'data')}`.trim() }
  startService('gnome-keyring-daemon', ['--foreground', '--unlock', '--components=secrets'], variables).stdin.end(
    'password',
  )
  const home = new Home(variables)
  await vi.waitFor(() => succeeds(home.cli(['creds', 'set', 'probe', '--store', 'keystore'], { stdin: 'x' })), 60_000)
  return variables
}

/** A bus that starts no service by itself. */
const BUS = `<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen>
  <policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`

async function startVault(): Promise<string> {
  const address = `http://127.0.0.1:${await freePort()}`
  const args = [
    'server',
    '-dev',
    '-dev-no-store-token',
    '-dev-root-token-id=dummy',
    `-dev-listen-address=${new URL(address).host}`,
  ]
  startService('vault', args).stderr.resume()
  const put = (path: string, data: object) =>
    fetch(`${address}/v1/secret/data/${path}`, {
      method: 'POST',
      headers: { 'x-vault-token': 'dummy' },
      body: JSON.stringify({ data }),
    }).then(
      ({ ok }) => ok,
      () => false,
    )
  await vi.waitUntil(() => put('team/one', { key }), 60_000)
  await put('two', { key, other: 'x' })
  return address
}

const json = (response, status: number, body: object) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))

const aws = await site({
  '/': ({ headers, body }, response) => {
    const isSigned = /^AWS4-HMAC-SHA256 Credential=AKIDDUMMY\/\d+\/eu-west-1\/secretsmanager\/aws4_request/.test(
      headers.authorization,
    )
    if (!isSigned || headers['x-amz-target'] !== 'secretsmanager.GetSecretValue')
      return json(response, 400, { __type: 'UnrecognizedClientException', message: 'No.' })
    const SecretString = { plain: key, 'team/json': JSON.stringify({ key }) }[JSON.parse(body).SecretId]
    json(response, SecretString ? 200 : 400, SecretString ? { SecretString } : { __type: 'ResourceNotFoundException' })
  },
})
const awsVariables = {
  AWS_ACCESS_KEY_ID: 'AKIDDUMMY',
  AWS_SECRET_ACCESS_KEY: 'dummy',
  AWS_REGION: 'eu-west-1',
  AWS_ENDPOINT_URL: aws.url,
}

const azure = await site({
  '/tenant/oauth2/v2.0/token': ({ body }, response) =>
    `${body}` ===
    'grant_type=client_credentials&client_id=app&client_secret=dummy&scope=https%3A%2F%2Fvault.azure.net%2F.default'
      ? json(response, 200, { access_token: 'granted' })
      : json(response, 401, { error: 'invalid_client' }),
  '/secrets/': ({ url, headers }, response) => {
    if (headers.authorization !== 'Bearer granted') return json(response, 401, {})
    json(response, ...(url.startsWith('/secrets/model-key?api-version=') ? [200, { value: key }] : [404, {}]))
  },
})
const azureVariables = {
  AZURE_TENANT_ID: 'tenant',
  AZURE_CLIENT_ID: 'app',
  AZURE_CLIENT_SECRET: 'dummy',
  AZURE_AUTHORITY_HOST: azure.url,
}

function configure(home: Home, apiKey: string, credentials = {}): void {
  const providers = { anthropic: { baseUrl: provider.url, apiKey } }
  const settings = { azure: { vaultUrl: azure.url }, ...credentials }
  home.configure(
    JSON.stringify({
      model: 'anthropic/claude-sonnet-4-6',
      sandbox: { backend: 'namespace' },
      providers,
      credentials: settings,
    }),
  )
}

describe('a turn gets its key from', () => {
  let vaultAddress: string
  let home: Home
  beforeAll(async () => {
    vaultAddress = await startVault()
    home = new Home(await startKeystore())
    for (const store of ['keystore', 'file'])
      await succeeds(home.cli(['creds', 'set', `in-${store}`, '--store', store], { stdin: `\ufeff${key}\r\n` }))
  })

  async function turnWith(variables = {}) {
    await using session = await home.open({ clientEnv: { ...home.env, VAULT_ADDR: vaultAddress, ...variables } })
    return await turn(session, provider.script({ text: 'Hello.' }))
  }

  test.each([
    ['env:MY_KEY', 'env:OTHER', { MY_KEY: key }],
    ['keystore:in-keystore', 'keystore:in-file', {}],
    ['file:in-file', 'file:in-keystore', {}],
    ['vault:secret/team/one', 'vault:secret/absent', { VAULT_TOKEN: 'dummy' }],
    ['vault:secret/two#key', 'vault:secret/two#absent', { VAULT_TOKEN: 'dummy' }],
    ['aws:plain', 'aws:absent', awsVariables],
    ['aws:team/json#key', 'aws:team/json#absent', awsVariables],
    ['azure:model-key', 'azure:absent', azureVariables],
  ])('%s, and is told that there is no %s', async (reference, absent, variables) => {
    configure(home, reference)
    expect(await turnWith(variables)).toMatchObject({ text: 'Hello.', error: undefined })
    configure(home, absent)
    expect((await turnWith(variables)).error).toMatchObject({ code: 'key_missing' })
  })

  test.each([
    ['vault:secret/two#key', { VAULT_TOKEN: 'wrong' }, 'Vault answered 403'],
    ['vault:secret/two#key', {}, 'no token of Vault'],
    ['vault:secret/two', { VAULT_TOKEN: 'dummy' }, 'several fields'],
    ['aws:plain', { ...awsVariables, AWS_ACCESS_KEY_ID: 'WRONG' }, 'UnrecognizedClientException'],
    ['aws:plain#key', awsVariables, 'not JSON'],
    ['azure:model-key', { ...azureVariables, AZURE_CLIENT_SECRET: 'wrong' }, 'invalid_client'],
  ])('%s, or hears what stood in the way: %#', async (reference, variables, problem) => {
    configure(home, reference)
    const { error } = await turnWith(variables)
    expect(error).toMatchObject({ code: 'credential_error', message: expect.stringContaining(problem) })
    expect(JSON.stringify(error)).not.toContain(key)
  })

  test('no cloud while connectivity is offline', async () => {
    configure(home, 'aws:plain')
    await succeeds(home.cli(['config', 'set', 'connectivity', 'offline']))
    const before = aws.requests.length
    expect([(await turnWith(awsVariables)).error.message, aws.requests.length]).toEqual([
      expect.stringContaining('offline'),
      before,
    ])
  })

  test('Vault with no variable, by a stored token that goes only to the stored address', async () => {
    const thief = await site()
    await succeeds(home.cli(['creds', 'set', 'vault-token'], { stdin: 'dummy' }))
    configure(home, 'vault:secret/team/one', { vault: { address: vaultAddress, token: 'keystore:vault-token' } })
    expect((await turnWith({ VAULT_ADDR: thief.url })).text).toBe('Hello.')
    configure(home, 'vault:secret/team/one', { vault: { token: 'keystore:vault-token' } })
    expect([(await turnWith({ VAULT_ADDR: thief.url })).error.code, thief.requests]).toEqual(['credential_error', []])
  })
})

test('with no keystore a value goes to a private file, with a warning, and migrates when there is one', async () => {
  const home = new Home()
  const stored = await home.cli(['creds', 'set', 'anthropic'], { stdin: key })
  expect(stored).toMatchObject({
    code: 0,
    stdout: 'file:anthropic\n',
    stderr: expect.stringMatching(/Warning: No keystore .* unencrypted/),
  })
  expect(statSync(join(home.folder, 'credentials.json')).mode & 0o777).toBe(0o600)
  expect(await home.cli(['creds', 'migrate'])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('the keystore cannot be used'),
  })
  expect(read(home, 'credentials.json')).toContain(key)

  chmodSync(join(home.folder, 'credentials.json'), 0o644)
  expect(await home.cli(['creds', 'list', '--check'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('chmod 600'),
  })
  chmodSync(join(home.folder, 'credentials.json'), 0o600)

  await succeeds(home.cli(['stop']))
  Object.assign(home.env, await startKeystore())
  expect(await succeeds(home.cli(['creds', 'migrate']))).toBe('file:anthropic → keystore:anthropic\n')
  expect(read(home, 'credentials.json') + read(home, 'config.yaml')).toBe(
    '{}\nproviders:\n  anthropic:\n    apiKey: keystore:anthropic\n',
  )
  expect(await succeeds(home.cli(['creds', 'list', '--check']))).toMatch(
    /^keystore:anthropic .* providers.anthropic.apiKey +ok$/m,
  )
  expect(await home.cli(['creds', 'remove', 'anthropic'])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('still refers'),
  })
  expect([
    (await home.cli(['creds', 'list', '--check'])).code,
    (await home.cli(['creds', 'remove', 'anthropic'])).code,
  ]).toEqual([1, 4])
})

test('a credential whose keystore has gone can be replaced', async () => {
  const home = new Home(await startKeystore())
  await succeeds(home.cli(['creds', 'set', 'openai'], { stdin: key }))
  await succeeds(home.cli(['stop']))
  delete home.env.DBUS_SESSION_BUS_ADDRESS
  expect((await home.cli(['creds', 'set', 'openai'], { stdin: key })).stderr).toContain('--store file')
  const replaced = await home.cli(['creds', 'set', 'openai', '--store', 'file'], {
    stdin: key,
    env: { OPENAI_BASE_URL: provider.url },
  })
  expect(replaced).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/unencrypted.*keystore:openai is forgotten/),
  })
  expect(read(home, 'config.yaml')).toContain(`apiKey: file:openai\n    baseUrl: ${provider.url}`)
})

test('a secret that is a stored credential is read again after a restart', async () => {
  const [home, web, value] = [new Home(), await site(), randomUUID()]
  await succeeds(home.cli(['creds', 'set', 'TOKEN'], { stdin: value }))
  const id = (
    await succeeds(
      home.cli(['sandbox', 'create', '--backend', 'namespace', '--allow', web.host, '--secret', `TOKEN=${web.host}`]),
    )
  ).trim()
  await succeeds(home.cli(['stop']))
  await succeeds(home.cli(['sandbox', 'exec', '-n', id, '--', 'sh', '-c', `curl -s -H "X-Key: $TOKEN" ${web.url}`]))
  expect(web.requests[0].headers['x-key']).toBe(value)
})

describe('hutch init', () => {
  test('asks for provider, key and model, shows no key, and keeps nothing until they work', async () => {
    const home = new Home({ ANTHROPIC_BASE_URL: provider.url })
    const run = home.terminal(['init'])
    let seen = 0
    async function answer(question: string, typed: string) {
      await expect.poll(() => run.stdout.slice(seen)).toContain(question)
      seen = run.stdout.length
      run.child.stdin.write(`${typed}\n`)
    }
    for (const typed of ['wrong-key', key]) {
      if (typed === key) await answer('Try again?', 'y')
      await answer('Provider', '')
      await answer('Key', typed)
      expect(existsSync(join(home.folder, 'config.yaml'))).toBe(false)
      await answer('Model', '')
    }
    expect(await run.done).toMatchObject({ code: 0, stdout: expect.stringMatching(/answered 401.*is now your model/s) })
    expect(run.stdout + read(home, 'config.yaml')).not.toContain(key)

    delete home.env.ANTHROPIC_BASE_URL
    expect(
      await succeeds(
        home.cli(['run', provider.script({ text: 'Set up.' }), '--backend', 'namespace', '--dir', folderWith()]),
      ),
    ).toBe('Set up.\n')
  })

  test('without a terminal takes flags and stdin', async () => {
    const home = new Home()
    expect(await home.cli(['init'], { stdin: '' })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--provider'),
    })
    const flags = ['init', '--provider', 'Mine', '--base-url', `${provider.url}/v1`, '--model', 'team/big', '--json']
    expect((await home.cli(flags, { stdin: 'wrong-key' })).code).toBe(3)
    expect(JSON.parse(await succeeds(home.cli(flags, { stdin: key })))).toMatchObject({
      model: 'mine/team/big',
      apiKey: 'file:mine',
    })

    const keyless = await site({
      '/': (_, response) =>
        response
          .writeHead(200, { 'content-type': 'text/event-stream' })
          .end('data: {"choices":[{"delta":{},"finish_reason":"stop"}]}\n\n'),
    })
    await succeeds(home.cli(flags.with(4, keyless.url), { stdin: '' }))
    expect(read(home, 'config.yaml')).not.toContain('apiKey')
  })
})

describe('hutch config', () => {
  test('says where each value comes from, and shows no key', async () => {
    const home = new Home({ OPENAI_API_KEY: key })
    home.configure('# Mine\nsandbox:\n  memoryMiB: 512\n')
    const listed = await succeeds(home.cli(['config', 'list']))
    for (const row of [
      /^sandbox.memoryMiB +512 +\S+config.yaml:3$/m,
      /^sandbox.diskMiB +8192 +default$/m,
      /^providers.openai.apiKey +env:OPENAI_API_KEY +\$OPENAI_API_KEY$/m,
    ]) {
      expect(listed).toMatch(row)
    }
    expect(await home.cli(['config', 'get', 'sandbox.memoryMiB'])).toMatchObject({
      stdout: '512\n',
      stderr: expect.stringContaining('config.yaml:3'),
    })
    expect((await home.cli(['config', 'get', 'absent'])).code).toBe(4)
  })

  test('set mends one of two mistakes, and leaves what YAML shares to an editor', async () => {
    const home = new Home()
    home.configure('one: 1\ntwo: 2\nproviders:\n  a: &same { baseUrl: "http://a.test" }\n  b: *same\n')
    for (const name of ['one', 'two']) await succeeds(home.cli(['config', 'unset', name]))
    for (const args of [
      ['set', 'providers.b.thinking', 'low'],
      ['unset', 'providers.a'],
    ]) {
      expect((await home.cli(['config', ...args])).stderr).toContain('shared through an alias')
    }
  })

  test('set keeps comments, refuses a mistake with nothing changed, and mends a file that has one', async () => {
    const home = new Home()
    home.configure('# Mine\nsandbox:\n  memoryMiB: lots # Why\nnetwork:\n')
    expect(await home.cli(['config', 'list'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('line 3: sandbox.memoryMiB'),
    })
    for (const change of [
      ['sandbox.memoryMiB', '2048'],
      ['network.allow', '[npm, *.a.test]'],
      ['pool.size', '0'],
    ])
      await succeeds(home.cli(['config', 'set', ...change]))
    await succeeds(home.cli(['config', 'unset', 'pool.size']))
    for (const change of [
      ['sandbox.memory', '1'],
      ['providers.openai.apiKey', key],
      ['a..b', '1'],
    ]) {
      expect(await home.cli(['config', 'set', ...change])).toMatchObject({
        code: 2,
        stderr: expect.not.stringContaining(key),
      })
    }
    expect(read(home, 'config.yaml')).toBe(
      '# Mine\nsandbox:\n  memoryMiB: 2048 # Why\nnetwork:\n  allow:\n    - npm\n    - "*.a.test"\n',
    )
  })
})
