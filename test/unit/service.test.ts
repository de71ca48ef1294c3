import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { changeOf } from '../../src/cli/commands/ghost/settings.js'
import { nameOf } from '../../src/sdk/service/init.js'
import { launchd } from '../../src/sdk/service/launchd.js'
import { problemsOf } from '../../src/sdk/service/needs.js'
import { systemd } from '../../src/sdk/service/systemd.js'
import { serviceVariables } from '../../src/sdk/service/variables.js'
import { folderWith, put } from '../support/folders.js'
import { parseUnit } from '../support/units.mjs'

const ODD = `a b%h $HOME \${X} "q" 'r' \\n <&> é;`
const script = (text: string) => ({ bytes: `#!/bin/sh\n${text}\n`, mode: 0o755 })

describe('the files', () => {
  test.each([ODD, '100% plain'])('a unit starts a program in the folder %s, with its words unchanged', (name) => {
    const program = join(folderWith({ [`${name}/node`]: script('printf "%s|" "$@" "$A"') }), name, 'node')
    const text = systemd({}).render({ role: 'daemon', argv: [program, ODD, 'x'], variables: { A: `${ODD}\nUser=x` } })
    const { argv, env } = parseUnit(text)
    expect(argv[0]).not.toMatch(/["'\\$]/)
    expect(execFileSync(argv[0], argv.slice(1), { env, encoding: 'utf8' })).toBe(`${ODD}|x|${ODD}\nUser=x|`)
    expect(text).toMatch(/^KillMode=mixed$[\s\S]*^Delegate=yes$/m)
  })

  test('an agent is XML in which no path is markup', () => {
    const text = launchd({ HOME: '/Users/a&b' }).render({
      role: 'bot',
      argv: ['/a <b>&c', 'bot'],
      variables: { A: '</string>' },
    })
    expect(text).toContain('<string>/a &#60;b&#62;&#38;c</string>')
    expect(text).toMatch(/<key>A<\/key>\s+<string>&#60;\/string&#62;<\/string>/)
    expect(text).toContain('<string>/Users/a&#38;b/.hutch/bot.log</string>')
  })

  test('each home has names of its own', () => {
    const names = [undefined, '/u/.hutch/', '/u/a', '/u/b'].map((HUTCH_HOME) =>
      nameOf('daemon', { HOME: '/u', HUTCH_HOME }),
    )
    expect(names.slice(0, 2)).toEqual(['hutch-daemon', 'hutch-daemon'])
    expect(new Set(names).size).toBe(3)
  })

  test('the way out is carried, and no key, password or relative path', () => {
    const { variables, cut } = serviceVariables({
      ...{ HOME: '/u', PATH: '/bin:.:bin::/bin:/opt', NODE_EXTRA_CA_CERTS: 'ca.pem', no_proxy: 'a.test' },
      ...{ HTTPS_PROXY: 'http://me:p@s s@proxy.test:1', all_proxy: 'me:pass@proxy.test' },
      ...{ PIP_EXTRA_INDEX_URL: 'https://a.test/ https://t@b.test/', DBUS_SESSION_BUS_ADDRESS: 'unix:path=/x' },
      ...{ ANTHROPIC_API_KEY: 'key', TELEGRAM_BOT_TOKEN: 'key', HUTCH_API_KEY: 'key', HUTCH_URL: 'http://a.test' },
    })
    expect(variables).toEqual({
      ...{ HOME: '/u', HUTCH_HOME: '/u/.hutch', HUTCH_CACHE: '/u/.cache/hutch', PATH: '/bin:/opt' },
      ...{ NODE_EXTRA_CA_CERTS: join(process.cwd(), 'ca.pem'), no_proxy: 'a.test', all_proxy: 'proxy.test' },
      ...{ HTTPS_PROXY: 'http://proxy.test:1', PIP_EXTRA_INDEX_URL: 'https://a.test/ https://b.test/' },
    })
    expect(cut).toEqual(['HTTPS_PROXY', 'PIP_EXTRA_INDEX_URL', 'all_proxy'])
  })
})

test('launchd is asked again while it refuses a label, and the truth is told about logging out', async () => {
  const HOME = folderWith({
    launchctl: script(`echo "$1" >> "$HOME/calls"
      [ "$1" = print ] && printf '\\tstate = running\\n\\tpid = 42\\n'
      [ "$1" = bootstrap ] && [ ! -e "$HOME/refused" ] && : > "$HOME/refused" && exit 5
      [ "$1" != bootout ]`),
  })
  const init = launchd({ HOME, PATH: HOME })
  put(HOME, { 'Library/LaunchAgents/hutch-daemon.plist': '' })
  await init.enable('daemon')
  expect(readFileSync(join(HOME, 'calls'), 'utf8')).toBe('bootout\nenable\nbootstrap\nbootstrap\nkickstart\n')
  expect(await init.standing('daemon')).toEqual({ state: 'running', pid: 42, enabled: true })
  expect(await init.logoutWarning()).toContain('stops at logout')
  await init.remove('daemon')
  expect(existsSync(join(HOME, 'Library/LaunchAgents/hutch-daemon.plist'))).toBe(false)
})

test('a systemd that does not answer, and lingering that is refused, are named with their cure', async () => {
  const HOME = folderWith({ systemctl: script('echo No bus >&2; exit 1'), loginctl: script('exit 1') })
  const init = systemd({ HOME, PATH: HOME, USER: 'me' })
  await expect(init.check()).rejects.toMatchObject({ code: 'unsupported', message: expect.stringContaining('No bus') })
  await init.linger()
  expect(await init.logoutWarning()).toContain('sudo loginctl enable-linger me')
})

describe('credentials in a service', () => {
  const stored = (reference: string, ...usedBy: string[]) => ({ reference, usedBy, storedAt: 'then', problem: null })
  const referred = (reference: string, problem, ...usedBy: string[]) => ({ reference, usedBy, storedAt: null, problem })
  const providers = [
    { name: 'anthropic', keyVariables: ['ANTHROPIC_API_KEY'], defaultModel: 'a' },
    { name: 'openai', keyVariables: [], credential: 'file:openai', defaultModel: 'o' },
    { name: 'ollama', keyVariables: [] },
  ]
  const check = ({ model = 'ollama/m', settings = {}, credentials = [], ...rest }) =>
    problemsOf({ ghosts: [{ name: 'ada', model, settings }], models: { providers }, credentials, ...rest })
      .map(({ what, why, hint }) => `${what}: ${why} ${hint}`)
      .join('\n')
  const secrets = (credential: string) => ({ secrets: { A: { credential, hosts: ['a.test'] } } })
  const remote = (token: string) => ({ remote: { url: 'https://a.test/r', token } })
  const mcp = [stored('keystore:mcp.mail.oauth'), referred('env:T', 'None.', 'mcp.servers.wiki.token')]

  test.each([
    [{}, /^$/],
    [{ model: null, credentials: [stored('file:openai')] }, /^$/],
    [{ model: 'Anthropic/a' }, /^ada's model key: .*\$ANTHROPIC_API_KEY.*creds set anthropic --store file/],
    [{ model: 'openai/o', credentials: [{ ...stored('file:openai'), problem: 'Others may read it.' }] }, /Others may/],
    [{ settings: secrets('A') }, /^ada's secret A: A is not stored.*creds set A --store file"\.$/],
    [{ settings: secrets('A'), credentials: [stored('keystore:A')] }, /locked after a logout.*migrate --to file"\.$/],
    [{ settings: secrets('A'), credentials: [stored('keystore:A')], needsLogin: true }, /^$/],
    [{ settings: secrets('env:B') }, /\$B.*creds set A .*ghost set ada --secret 'A=a.test'/],
    [{ settings: remote('keystore:gh'), credentials: [stored('keystore:gh')] }, /migrate.*then.*--remote-token gh/],
    [
      { settings: remote('keystore:gh'), credentials: [stored('file:gh')] },
      /stored. Run "hutch ghost set ada --remote-token gh"/,
    ],
    [
      { settings: remote('vault:a/b'), credentials: [referred('vault:a/b', 'No address.')] },
      /No address.*credentials.vault/,
    ],
    [
      {
        settings: remote('vault:a/b'),
        credentials: [referred('vault:a/b', null), stored('keystore:v', 'credentials.vault.token')],
      },
      /^ada's remote token: keystore:v is in the login keystore/,
    ],
    [{ credentials: mcp }, /^$/],
    [
      { settings: { mcp: ['mail__send', 'w*'] }, credentials: mcp },
      /server mail: .*locked.*\n.*server wiki: .*--from env/,
    ],
    [{ settings: { packs: ['web'] }, credentials: [stored('keystore:s', 'web.search.apiKey')] }, /web searches/],
    [{ bot: true }, /^The bot's token: .*creds set telegram-bot-token --store file/],
  ])('%j', (survey, expected) => expect(check(survey)).toMatch(expected))
})

describe("a ghost's flags", () => {
  const current = {
    network: { allow: ['a.test', 'b.test'] },
    budget: { costUsd: 1, tokens: 5 },
    remote: { url: 'https://a.test/r', token: 'file:t' },
    secrets: { A: { credential: 'A', hosts: ['a.test'] } },
  }

  test.each([
    [{ allow: ['b.test', 'c.test'] }, { network: { allow: ['a.test', 'b.test', 'c.test'] } }],
    [{ allow: ['c.test'], unset: ['allow'] }, { network: { allow: ['c.test'] } }],
    [
      { unset: ['allow=a.test', 'secret=A', 'remote'] },
      { network: { allow: ['b.test'] }, secrets: null, remote: null },
    ],
    [{ maxRequests: 0, unset: ['--max-cost'] }, { budget: { tokens: 5, requests: 0 } }],
    [{ remote: 'https://a.test/other' }, { remote: { url: 'https://a.test/other', token: 'file:t' } }],
    [
      { ask: true, web: true },
      { commands: { allow: [] }, packs: ['web'] },
    ],
  ])('%j changes no more than it names', (flags, change) => expect(changeOf(flags, current)).toEqual(change))

  test.each([
    [{ unset: ['colour'] }, 'not a setting'],
    [{ unset: ['allow=c.test'] }, 'has no "c.test"'],
    [{ remote: 'https://b.test/r' }, 'for another server'],
    [{ unset: ['remote'], remoteBranch: 'main' }, 'has no remote'],
  ])('%j is refused', (flags, message) => expect(() => changeOf(flags, current)).toThrow(message))
})
