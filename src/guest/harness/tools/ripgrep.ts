import { WORKSPACE } from '../../../protocol/workspace.js'
import { runProcess, runtimeProgram } from '../../processes.js'
import { ToolError } from './tool.js'

const TIMEOUT_MS = 120_000
const MAX_BYTES = 4 * 1024 * 1024
const COMMON = ['--no-config', '--hidden', '--no-require-git', '--glob=!.git', '--sort=path']

/** The lines that the runtime's ripgrep prints. It is a process of its own, so that no pattern can stall the agent. */
export async function ripgrep(
  args: string[],
  path: string,
  signal: AbortSignal,
): Promise<{ lines: string[]; complete: boolean }> {
  const chunks = { stdout: [] as Buffer[], stderr: [] as Buffer[] }
  const full = new AbortController()
  let bytes = 0
  const result = await runProcess(runtimeProgram('rg', [...COMMON, ...args, '--', path === '-' ? './-' : path]), {
    timeoutMs: TIMEOUT_MS,
    signal: AbortSignal.any([signal, full.signal]),
    onOutput(stream, chunk) {
      if (full.signal.aborted) return
      chunks[stream].push(chunk)
      bytes += chunk.length
      if (bytes > MAX_BYTES) full.abort()
    },
  }).catch((error) => {
    if (!full.signal.aborted) throw error
  })
  const lines = Buffer.concat(chunks.stdout).toString().split('\n').slice(0, -1)
  if (result?.timedOut) throw new ToolError(`This took more than ${TIMEOUT_MS / 1000} s. Name a narrower path.`)
  if (lines.length === 0 && result && result.exitCode > 1) {
    throw new ToolError(Buffer.concat(chunks.stderr).toString().trim())
  }
  const prefix = new RegExp(`^(\\.|${WORKSPACE})/`)
  return { lines: lines.map((line) => line.replace(prefix, '')), complete: !full.signal.aborted }
}
