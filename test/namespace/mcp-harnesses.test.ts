// The real Claude Code and Codex as clients, with tools that run in VMs. Each runs in a guest, and reaches only Hutch and the model.
import { join } from 'node:path'
import { build } from 'esbuild'
import { Sandbox } from 'hutch'
import { describe, expect, test } from 'vitest'
import { HARNESS } from '../../src/protocol/workspace.js'
import { folderWith, PNG } from '../support/folders.js'
import { reach } from '../support/ghosts.js'
import { CLI, Home, ROOT, sh, succeeds, urlOf } from '../support/hutch.js'
import { MIRRORS } from '../support/mirrors.js'
import { Provider } from '../support/provider.js'
import { SLOW } from '../support/slow.js'

const provider = await Provider.start()
// No guest may reach its own daemon, so the clients' guests have another.
const [desk, home] = [new Home({ ...MIRRORS, ...provider.variables }), new Home()]
desk.configure('sandbox: { backend: namespace }\npool: { size: 0 }')
home.configure('pool: { size: 0 }')
const daemon = await urlOf(home.spawn(process.execPath, [CLI, 'serve', '--port', '0']))
const key = (await succeeds(home.cli(['keys', 'create']))).trim()

// A guest has no node_modules. What is left out belongs to other commands.
const bundle = folderWith({ 'package.json': '{ "type": "module" }' })
await build({
  ...{ entryPoints: [CLI], outdir: bundle, absWorkingDir: ROOT, bundle: true, splitting: true, format: 'esm' },
  ...{ platform: 'node', mainFields: ['module', 'main'] },
  external: ['ink', 'react', 'grammy', 'lowlight', 'marked', 'better-sqlite3', 'undici', 'yaml'],
  banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url)" },
})

const CODEX_CONFIG = `# Mine
mcp_optional_startup_grace_ms = 0
model = "gpt-5.5"
model_provider = "mock"
features = { apps = false, plugins = false, enable_request_compression = false }

[model_providers.mock]
name = "Mock"
base_url = "${provider.variables.OPENAI_BASE_URL}"
env_key = "OPENAI_API_KEY"
`

const CLIENTS = [
  {
    ...{ harness: 'claude-code', target: 'claude', config: ['.claude.json', '{"hasCompletedOnboarding":true}'] },
    ask: '--model claude-sonnet-4-6 --allowedTools mcp__hutch -p',
    add: (url: string) => `mcp add --transport http hutch ${url} --header "Authorization: Bearer $HUTCH_API_KEY"`,
    pace: {},
  },
  {
    ...{ harness: 'codex', target: 'codex', config: ['.codex/config.toml', CODEX_CONFIG] },
    ask: 'exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox',
    add: (url: string) => `mcp add hutch --url ${url} --bearer-token-env-var HUTCH_API_KEY`,
    pace: SLOW,
  },
]

const envs = {
  ...provider.variables,
  ...{ HUTCH_URL: daemon, HUTCH_API_KEY: key, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
}

describe.each(CLIENTS)('$harness', { timeout: 600_000 }, ({ harness, target, config, ask, add, pace }) => {
  /** `command` tells the client of the server, for which it has to reach `url`. */
  async function useTools(url: string, command: string): Promise<void> {
    const allow = [url, provider.url].map((one) => new URL(one).host)
    await using session = await desk.open({ harness, network: { allow } })
    await session.sandbox.files.upload(bundle, '/tmp/hutch')
    await session.sandbox.files.write(join('/home/user', config[0]), config[1])
    await sh(session, command, { envs })

    const draw = `printf '${PNG.toString('hex').replace(/../g, '\\x$&')}' > plot`
    const prompt = provider.script(
      { calls: [['mcp__hutch__run_command', { command: `${draw}; echo $((42 * 1001))` }]] },
      { calls: [['mcp__hutch__read_file', { path: 'plot' }]] },
      { text: 'Done.' },
    )
    expect(await sh(session, `${HARNESS}/entry ${ask} '${prompt}'`, { envs })).toBe('Done.')
    expect(provider.last.raw).toContain(String.raw`\"stdout\":\"42042\\n\"`)
    expect(provider.last.raw).toContain(PNG.toString('base64'))
    await expect.poll(async () => [...home.qemus, ...(await Sandbox.list(reach(home)))]).toEqual([])
  }

  test('starts what install has added, and its model gets results and images', pace, () =>
    useTools(daemon, `node /tmp/hutch/cli.js mcp install --target ${target} --template base`),
  )

  test('gets the same over HTTP, with a key', SLOW, async () => {
    const server = home.spawn(process.execPath, [CLI, 'mcp', 'serve', '--port', '0', '--template', 'base'])
    await using _ = { [Symbol.asyncDispose]: () => server.child.kill() && server.done }
    const url = await urlOf(server)
    await useTools(url, `${HARNESS}/entry ${add(url)}`)
  })
})
