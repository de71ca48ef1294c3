// The real Claude Code and Codex as clients. Each runs in a guest, with this CLI, and reaches only the daemon and the model.
import { join } from 'node:path'
import { build } from 'esbuild'
import { Sandbox } from 'hutch'
import { expect, test } from 'vitest'
import { HARNESS } from '../../src/protocol/workspace.js'
import { folderWith, PNG } from '../support/folders.js'
import { reach } from '../support/ghosts.js'
import { CLI, Home, ROOT, sh, succeeds, urlOf } from '../support/hutch.js'
import { SHOW_PNG } from '../support/mcp-client.js'
import { MIRRORS } from '../support/mirrors.js'
import { Provider } from '../support/provider.js'

const provider = await Provider.start()
const home = new Home({ ...MIRRORS, ...provider.variables })
home.configure('sandbox: { backend: namespace }\npool: { size: 0 }')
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
model = "gpt-5.5"
model_provider = "mock"
features = { apps = false, plugins = false, enable_request_compression = false }

[model_providers.mock]
name = "Mock"
base_url = "${provider.variables.OPENAI_BASE_URL}"
env_key = "OPENAI_API_KEY"
`

test.each([
  {
    ...{ harness: 'claude-code', target: 'claude', config: ['.claude.json', '{"hasCompletedOnboarding":true}'] },
    command: '--model claude-sonnet-4-6 --allowedTools mcp__hutch -p',
  },
  {
    ...{ harness: 'codex', target: 'codex', config: ['.codex/config.toml', CODEX_CONFIG] },
    command: 'exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox',
  },
])(
  '$harness starts what install has added, and its model gets results and images',
  { timeout: 600_000 },
  async ({ harness, target, config, command }) => {
    const allow = [daemon, provider.url].map((url) => new URL(url).host)
    await using session = await home.open({ harness, network: { allow } })
    await session.sandbox.files.upload(bundle, '/tmp/hutch')
    await session.sandbox.files.write(join('/home/user', config[0]), config[1])
    const envs = {
      ...provider.variables,
      HUTCH_URL: daemon,
      HUTCH_API_KEY: key,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    }
    await sh(session, `node /tmp/hutch/cli.js mcp install --target ${target} --template base`, { envs })

    const prompt = provider.script(
      { calls: [['mcp__hutch__run_command', { command: 'echo $((6 * 7)) > answer' }]] },
      { calls: [['mcp__hutch__run_code', { code: `${SHOW_PNG}\nint(open("answer").read()) * 1001` }]] },
      { text: 'Done.' },
    )
    expect(await sh(session, `${HARNESS}/entry ${command} '${prompt}'`, { envs })).toBe('Done.')
    expect(provider.last.raw).toContain('42042')
    expect(provider.last.raw).toContain(PNG.toString('base64'))
    await expect.poll(() => Sandbox.list(reach(home))).toEqual([])
  },
)
