import * as fs from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { install } from '../../src/mcp/install/install.js'
import { jsonc } from '../../src/mcp/install/jsonc.js'
import { TARGETS } from '../../src/mcp/install/targets.js'
import { contentsOf, folderWith } from '../support/folders.js'
import { CLI, Home, succeeds } from '../support/hutch.js'

const into = (target: string, file: string, env = {}, flags = []) =>
  install({ target, file, name: 'hutch', flags, dryRun: false, env: { HUTCH_HOME: '/a "b"\\', ...env } })

const fileWith = (content) => join(folderWith({ config: content }), 'config')
const textOf = (file: string) => fs.readFileSync(file, 'utf8')
const serversIn = (target: string, file: string) =>
  TARGETS[target].format.read(textOf(file).replace(/^\ufeff/, ''))[TARGETS[target].table]

/** Whether `after` is `before` with nothing but insertions. */
function onlyAdds(before: string, after: string): boolean {
  let kept = 0
  for (const character of after) if (before.startsWith(character, kept)) kept += character.length
  return kept === before.length
}

describe('the command', () => {
  test.each([
    ['claude', '.claude.json'],
    ['codex', '.codex/config.toml'],
    ['cursor', '.cursor/mcp.json'],
    [
      'vscode',
      process.platform === 'darwin' ? 'Library/Application Support/Code/User/mcp.json' : '.config/Code/User/mcp.json',
    ],
  ])("makes %s's file in a new home, private, and starts no daemon", async (target, path) => {
    const home = new Home()
    const flags = ['--template', 'base', '--allow', 'npm,pypi', '--secret', 'A=example.com', '--no-borrow']
    const file = join(home.env.HOME, path)
    expect(await succeeds(home.cli(['mcp', 'install', '--target', target, ...flags]))).toBe(`${file}\n`)
    expect(contentsOf(home.env.HOME)).toEqual({ [path]: { bytes: expect.any(String), mode: 0o600 } })
    expect(serversIn(target, file).hutch).toMatchObject({
      command: process.execPath,
      args: [CLI, 'mcp', 'serve', ...flags],
      env: { HUTCH_HOME: home.folder },
    })
  })

  test('a dry run prints the entry, and a wrong flag is refused, with nothing written', async () => {
    const home = new Home()
    const run = (...flags: string[]) => home.cli(['mcp', 'install', '--target', 'cursor', ...flags])
    expect(Object.keys(JSON.parse(await succeeds(run('--dry-run', '--name', 'box'))).mcpServers)).toEqual(['box'])
    expect(await run('--tools', 'run')).toMatchObject({ code: 2, stderr: expect.stringContaining('no tool "run"') })
    expect(await run('--tools', '')).toMatchObject({ code: 2, stderr: expect.stringContaining('--tools is empty') })
    expect(contentsOf(home.env.HOME)).toEqual({})
  })
})

test('a comment stays on its line, and the new entry is laid out as its neighbours are', () => {
  const before = '{\n\t"servers": {\n\t\t"a": {"url":"x"} // mine, }\n\t}\n}'
  expect(jsonc.set(before, ['servers', 'b', 'args'], ['c', 'd'])).toBe(
    '{\n\t"servers": {\n\t\t"a": {"url":"x"}, // mine, }\n\t\t"b": {\n\t\t\t"args": ["c", "d"]\n\t\t}\n\t}\n}',
  )
})

const SAMPLES = [
  ...[
    '',
    '// nothing yet',
    '{}',
    '{"n":12345678901234567890,"servers":{"other":{"command":"x"}}}',
    '/* top */\n{\n    // 🤣\n    "servers": { // here\n        "other": { "command": "x", }, /* , */\n    },\n    "inputs": [],\n}\n',
    '{\n  "servers": {\n    // none\n  }\n}\n',
    '{ "servers": { "hutch": 1 }, "servers": { "other": { "command": "x" } } }',
    '{ "servers": { "hutch": {} } }',
  ].map((text) => ['vscode', text]),
  ...[
    '',
    '# nothing yet',
    'model = "x" # mine\n\n[mcp_servers.other]\ncommand = "x"\n\n# next\n[[profiles]]\nname = "🤣"\n',
    'note = """\n[mcp_servers.hutch]\n"""\n',
    '[mcp_servers]\nother = { command = "x" }',
    'mcp_servers.other.command = "x"\n[tui]\n',
    'mcp_servers = { other = { command = "x" } } # inline\n',
    'mcp_servers = {}\n',
    '[mcp_servers."hutch"] # empty\n[tui]\n',
  ].map((text) => ['codex', text]),
]

test.each(SAMPLES)('for %s, %j only gains the entry, once, also with a BOM and CRLF', (target, sample) => {
  for (const before of [sample, `\ufeff${`${sample}\n`.replaceAll('\n', '\r\n')}`]) {
    const file = fileWith(before)
    const { hutch: _, ...others } = serversIn(target, file) ?? {}
    expect(into(target, file).change).not.toBe('none')
    const after = textOf(file)
    expect(onlyAdds(before, after)).toBe(true)
    expect(after).not.toMatch(before === sample ? /\r|\ufeff/ : /(?<!\r)\n|^[^\ufeff]/)
    expect(serversIn(target, file)).toEqual({
      ...others,
      hutch: expect.objectContaining({ command: process.execPath, env: { HUTCH_HOME: '/a "b"\\' } }),
    })
    expect([into(target, file).change, textOf(file)]).toEqual(['none', after])
  }
})

test.each([
  [
    'cursor',
    '{"mcpServers": {"hutch": {\n"command": "old", // mine\n"args": ["mcp", "serve"], "env": {"A": "b"}, "tool_timeout_sec": 5}}}',
  ],
  [
    'codex',
    '[mcp_servers.hutch]\ncommand = "old" # mine\nargs = [\n"mcp",\n"serve"]\ntool_timeout_sec = 5\n[mcp_servers.hutch.env]\nA = "b"',
  ],
  [
    'codex',
    '[mcp_servers]\nhutch = { command = "old", args = ["mcp", "serve"], tool_timeout_sec = 5, env.A = "b" } # mine',
  ],
  [
    'codex',
    'mcp_servers.hutch.args = ["mcp", "serve"] # mine\nmcp_servers.hutch.tool_timeout_sec = 5\nmcp_servers.hutch.env = { A = "b" }\n[tui]',
  ],
])("for %s, the entry in %j gets the new command and keeps its owner's settings", (target, before) => {
  const file = fileWith(before)
  expect(into(target, file, {}, ['--no-borrow']).change).toBe('updated')
  expect(textOf(file)).toMatch(/(\/\/|#) mine/)
  expect(serversIn(target, file).hutch).toMatchObject({
    ...{ command: process.execPath, args: [expect.any(String), 'mcp', 'serve', '--no-borrow'] },
    ...{ tool_timeout_sec: 5, env: { A: 'b', HUTCH_HOME: expect.any(String) } },
  })
})

test.each([
  ['claude', '{\n  "a": 1\n  "b": 2\n}', 'is not valid JSON: comma expected in line 3, column 3.'],
  ['claude', '[]', 'at the top'],
  ['claude', '{"mcpServers": []}', 'at "mcpServers"'],
  ['claude', '{"mcpServers": {"hutch": {"args": ["mcp", "serve"], "env": null}}}', 'at "mcpServers.hutch.env"'],
  ['claude', '{"mcpServers": {"hutch": {"url": "http://a.test"}}}', 'does not run "hutch mcp serve"'],
  ['claude', Buffer.from('\ufeff{}', 'utf16le'), 'is not text in UTF-8'],
  ['codex', 'a = 1\na = 2', /is not valid TOML: .* in line 2/],
  ['codex', '[[mcp_servers]]', 'at "mcp_servers"'],
])('for %s, %j is refused and left as it is', (target, content, words) => {
  const file = fileWith(content)
  expect(() => into(target, file)).toThrow(words)
  expect([fs.readFileSync(file), fs.readdirSync(join(file, '..'))]).toEqual([Buffer.from(content), ['config']])
})

test('symlinks and the mode stay, also where a link leads to no file yet', () => {
  const links = { one: { link: 'dotfiles/link' }, 'dotfiles/link': { link: 'real' }, two: { link: 'dotfiles/new' } }
  const folder = folderWith({ ...links, 'dotfiles/real': { bytes: '{}', mode: 0o640 } })
  for (const name of ['one', 'two']) into('cursor', join(folder, name))
  const bytes = expect.stringContaining('"hutch"')
  expect(contentsOf(folder)).toEqual({
    ...links,
    'dotfiles/real': { bytes, mode: 0o640 },
    'dotfiles/new': { bytes, mode: 0o600 },
  })
})

test.each([
  ['claude', { env: { HUTCH_API_KEY: `\${HUTCH_API_KEY}` } }],
  ['cursor', { env: { HUTCH_API_KEY: `\${env:HUTCH_API_KEY}` } }],
  ['codex', { env_vars: expect.arrayContaining(['HUTCH_API_KEY']) }],
])("a remote daemon's key is passed on by %s, and never written", (target, entry) => {
  const [file, env] = [fileWith(''), { HUTCH_URL: 'https://hutch.test/', HUTCH_API_KEY: 'planted' }]
  expect([into(target, file, env).change, into(target, file, env).change]).toEqual(['added', 'none'])
  expect(serversIn(target, file).hutch).toMatchObject({ ...entry, env: { ...entry.env, HUTCH_URL: env.HUTCH_URL } })
  expect(textOf(file)).not.toContain('planted')
})

test("Codex passes on a provider's variables and a secret's, and its owner's list only grows", async () => {
  const add = (file: string) =>
    succeeds(new Home().cli(['mcp', 'install', '--target', 'codex', '--file', file, '--secret', 'TOKEN=example.com']))
  const list = 'env_vars = [\n  "A", # mine\n  { name = "B", source = "local" }, # too\n]\n'
  const [fresh, edited] = [fileWith(''), fileWith(`[mcp_servers.hutch]\nargs = ["mcp", "serve"]\n${list}`)]
  await Promise.all([add(fresh), add(edited)])
  expect(serversIn('codex', fresh).hutch.env_vars).toEqual(expect.arrayContaining(['ANTHROPIC_API_KEY', 'TOKEN']))
  expect(textOf(edited)).toContain(list.replace('}', '}, "TOKEN"'))
})

test("the clients' own variables move their files", () => {
  const env = { HOME: '/home', CLAUDE_CONFIG_DIR: '/one', CODEX_HOME: '/two' }
  expect([TARGETS.claude.file(env), TARGETS.codex.file(env)]).toEqual(['/one/.claude.json', '/two/config.toml'])
})
