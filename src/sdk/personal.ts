// The owner's own instructions and skills for a harness. Only these paths are read: its settings and logins lie beside them.
import * as fs from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { HutchError } from '../protocol/errors.js'
import type { OnProgress } from '../protocol/events.js'
import type { Environment } from '../protocol/home.js'
import { inline } from '../protocol/plain-text.js'
import type { HarnessName } from '../protocol/sandbox-names.js'
import { USER_HOME } from '../protocol/workspace.js'
import { holdsSecret, isSecretName } from './folder/secrets.js'
import type { Files } from './sandbox/files.js'

const MAX_FILES = 5000
const MAX_BYTES = 64 * 2 ** 20
const MAX_DEPTH = 12

const SHARED = { folder: '.agents', names: ['skills'] }

/** Each folder is in the home, here and in the guest, unless `variable` says where it is here. */
const PLACES: Record<HarnessName, { folder: string; variable?: string; names: string[] }[]> = {
  builtin: [{ ...SHARED, names: ['AGENTS.md', 'skills'] }],
  'claude-code': [
    { folder: '.claude', variable: 'CLAUDE_CONFIG_DIR', names: ['CLAUDE.md', 'rules', 'skills', 'commands', 'agents'] },
  ],
  codex: [{ folder: '.codex', variable: 'CODEX_HOME', names: ['AGENTS.md', 'skills', 'prompts'] }, SHARED],
  pi: [{ folder: '.pi/agent', variable: 'PI_CODING_AGENT_DIR', names: ['AGENTS.md', 'skills', 'prompts'] }, SHARED],
}

const LOGINS = /(^|\/)(\.?credentials|auth|\.claude|settings(\.local)?|models|mcp)\.json$|(^|\/)config\.toml$/i
const BULK = /^(\.git|\.system|\.venv|node_modules|__pycache__)$/

/** Those that exist, with where each goes under the guest's home. */
export function personalPaths(harness: HarnessName, env: Environment): { from: string; to: string }[] {
  return PLACES[harness].flatMap(({ folder, variable = '', names }) => {
    const root = env[variable] || (env.HOME && join(env.HOME, folder))
    return names.flatMap((name) =>
      root && fs.existsSync(join(root, name)) ? { from: join(root, name), to: join(folder, name) } : [],
    )
  })
}

export async function copyPersonal(
  harness: HarnessName,
  env: Environment,
  files: Files,
  onProgress: OnProgress,
): Promise<void> {
  const stage = fs.mkdtempSync(join(tmpdir(), 'hutch-personal-'))
  const leftOut: string[] = []
  const total = { files: 0, bytes: 0 }

  /** Many keep these as symlinks into a repository of their own, so those are followed. */
  function copy(from: string, to: string, depth: number): void {
    const stat = fs.existsSync(from) ? fs.statSync(from) : undefined
    if (stat?.isDirectory() && depth < MAX_DEPTH) {
      for (const name of fs.readdirSync(from)) if (!BULK.test(name)) copy(join(from, name), join(to, name), depth + 1)
    }
    if (!stat?.isFile()) return
    total.bytes += stat.size
    if (++total.files > MAX_FILES || total.bytes > MAX_BYTES) {
      const message = `Your instructions and skills come to over ${MAX_FILES} files or 64 MiB, at ${inline(from)}.`
      throw new HutchError('limit_exceeded', message, 'Move what is large out of them, or go without.')
    }
    const bytes = fs.readFileSync(from)
    const isSecret = (path: string): boolean => LOGINS.test(path) || isSecretName(path) || holdsSecret(path, bytes)
    if ([from, fs.realpathSync(from)].some(isSecret)) return void leftOut.push(inline(from))
    fs.mkdirSync(dirname(join(stage, to)), { recursive: true })
    fs.writeFileSync(join(stage, to), bytes, { mode: stat.mode & 0o755 })
  }

  try {
    for (const { from, to } of personalPaths(harness, env)) copy(from, to, 0)
    for (const name of fs.readdirSync(stage)) await files.upload(join(stage, name), `${USER_HOME}/${name}`)
  } finally {
    fs.rmSync(stage, { recursive: true, force: true })
  }
  if (leftOut.length > 0)
    onProgress({
      level: 'notice',
      text: `Left out because it looks like a secret: ${leftOut.slice(0, 20).join(', ')}.`,
    })
}
