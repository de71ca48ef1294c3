import { WORKSPACE } from '../../../protocol/workspace.js'
import { absolute } from '../../defaults.js'
import { runtimeProgram } from '../../processes/programs.js'
import { collectOutput } from '../../processes/run.js'
import { globFilter } from './glob.js'
import { ToolError } from './tool.js'

const TIMEOUT_MS = 120_000
const MAX_BYTES = 4 * 1024 * 1024
const COMMON = ['--no-config', '--hidden', '--no-require-git', '--glob=!.git', '--sort=path', '--null']

export interface Scope {
  path?: string | null | undefined
  glob?: string | null | undefined
}

/** The lines that the runtime's ripgrep prints. It is a process of its own, so that no pattern can stall the agent. */
export async function ripgrep(
  args: string[],
  { path, glob }: Scope,
  signal: AbortSignal,
): Promise<{ lines: string[]; complete: boolean }> {
  const filter = globFilter(glob)
  const argv = runtimeProgram('rg', [...COMMON, ...filter.args, ...args, '--', absolute(path || '.')])
  const { stdout, stderr, exit } = await collectOutput(argv, { timeoutMs: TIMEOUT_MS, maxBytes: MAX_BYTES, signal })
  // A NUL ends each path. A match follows it, up to the end of the line.
  const lines = stdout.split(args.includes('--files') ? '\0' : '\n').slice(0, -1)
  if (exit?.timedOut) throw new ToolError(`This took more than ${TIMEOUT_MS / 1000} s. Name a narrower path.`)
  if (lines.length === 0 && exit && exit.exitCode > 1) throw new ToolError(stderr.trim())
  const kept = lines
    .map((line) => (line.startsWith(`${WORKSPACE}/`) ? line.slice(WORKSPACE.length + 1) : line))
    .filter((line) => filter.keeps(line.split('\0')[0] ?? ''))
  return { lines: kept.map((line) => line.replace('\0', ':')), complete: exit !== undefined }
}
