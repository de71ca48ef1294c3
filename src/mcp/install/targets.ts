// Where each client keeps its MCP servers, and how it wants one described.
import { homedir } from 'node:os'
import { join } from 'node:path'
import type { Environment } from '../../protocol/home.js'
import { MAX_SECONDS } from '../../sdk/toolkit/tools/declaration.js'
import type { Format, Value } from './format.js'
import { jsonc } from './jsonc.js'
import type { TargetName } from './target-names.js'
import { toml } from './toml.js'

export interface Target {
  title: string
  /** The one for all of a user's projects. */
  file(env: Environment): string
  format: Format
  /** The table of servers, by their names. */
  table: string
  /** What an entry gets besides its command, unless it has its own. */
  defaults: Record<string, Value>
  /** How an entry's `env` names a variable of the client's. Without this, the client has a list `env_vars` for them. */
  reference?(name: string): string
}

const home = (env: Environment): string => env.HOME || homedir()

const applicationData = (env: Environment): string =>
  process.platform === 'darwin'
    ? join(home(env), 'Library/Application Support')
    : env.XDG_CONFIG_HOME || join(home(env), '.config')

const EDITOR = { format: jsonc, defaults: { type: 'stdio' }, reference: (name: string) => `\${env:${name}}` }

export const TARGETS: Record<TargetName, Target> = {
  claude: {
    title: 'Claude Code',
    file: (env) => join(env.CLAUDE_CONFIG_DIR || home(env), '.claude.json'),
    format: jsonc,
    table: 'mcpServers',
    defaults: { type: 'stdio' },
    reference: (name) => `\${${name}}`,
  },
  codex: {
    title: 'Codex',
    file: (env) => join(env.CODEX_HOME || join(home(env), '.codex'), 'config.toml'),
    format: toml,
    table: 'mcp_servers',
    defaults: {
      // It gives a call up after a minute, whatever its progress.
      ...{ startup_timeout_sec: 60, tool_timeout_sec: MAX_SECONDS + 600 },
      // It passes on few variables unasked. These are for the keystore, a ghost's provider and a proxy.
      env_vars: [
        ...['DBUS_SESSION_BUS_ADDRESS', 'XDG_RUNTIME_DIR', 'NODE_EXTRA_CA_CERTS'],
        ...['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN', 'ANTHROPIC_BASE_URL'],
        ...['OPENAI_API_KEY', 'OPENAI_BASE_URL', 'XAI_API_KEY'],
        ...['http_proxy', 'https_proxy', 'no_proxy'].flatMap((name) => [name, name.toUpperCase()]),
      ],
    },
  },
  cursor: { ...EDITOR, title: 'Cursor', file: (env) => join(home(env), '.cursor/mcp.json'), table: 'mcpServers' },
  vscode: {
    ...EDITOR,
    title: 'VS Code',
    file: (env) => join(applicationData(env), 'Code/User/mcp.json'),
    table: 'servers',
  },
}
