// The host's programs: finding them and running them.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { accessSync, constants } from 'node:fs'
import { delimiter, isAbsolute, join } from 'node:path'
import { createInterface } from 'node:readline'
import { abortError, HutchError } from '../protocol/errors.js'

/** A program, and the Debian package that has it. */
export interface Requirement {
  program: string
  package: string
}

export const BUBBLEWRAP: Requirement = { program: 'bwrap', package: 'bubblewrap' }

export function findProgram(name: string): string | undefined {
  // Debian keeps mke2fs off the PATH of users who are not root.
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin'].filter(isAbsolute)
  return (isAbsolute(name) ? [name] : folders.map((folder) => join(folder, name))).find((path) => {
    try {
      accessSync(path, isAbsolute(name) ? constants.R_OK : constants.X_OK)
      return true
    } catch {
      return false
    }
  })
}

export function requireProgram(requirement: Requirement): string {
  const path = findProgram(requirement.program)
  if (path) return path
  throw new HutchError(
    'missing_dependency',
    `${requirement.program} is not installed.`,
    `Run "hutch doctor --fix", or install the package ${requirement.package}.`,
  )
}

export interface ProgramOptions {
  signal?: AbortSignal
  /** Called for each line of stdout and stderr. */
  onLine?(line: string): void
}

/** Runs a program and returns its stdout. If it fails, the error has its last lines. */
export async function runProgram(
  path: string,
  args: string[],
  { signal, onLine }: ProgramOptions = {},
): Promise<string> {
  if (signal?.aborted) throw abortError(signal)
  const child = spawn(path, args, { stdio: ['ignore', 'pipe', 'pipe'], detached: true })
  const stopGroup = (): unknown => child.pid && child.exitCode === null && process.kill(-child.pid, 'SIGTERM')
  signal?.addEventListener('abort', stopGroup)
  const stdout: Buffer[] = []
  let lastLines: string[] = []
  child.stdout.on('data', (bytes: Buffer) => stdout.push(bytes))
  for (const output of [child.stdout, child.stderr]) {
    createInterface(output).on('line', (line) => {
      lastLines = [...lastLines.slice(-19), line]
      onLine?.(line)
    })
  }
  const [code] = await once(child, 'close').finally(() => signal?.removeEventListener('abort', stopGroup))
  if (signal?.aborted) throw abortError(signal)
  if (code === 0) return Buffer.concat(stdout).toString()
  throw new HutchError('build_failed', `${path} failed:\n${lastLines.join('\n')}`, 'Run "hutch doctor".')
}
