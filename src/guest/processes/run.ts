import type { Exit } from '../../protocol/command-schemas.js'
import { onAbort } from '../../protocol/deadline.js'
import { abortError } from '../../protocol/errors.js'
import { accountOf } from '../users.js'
import { type OnOutput, Pipes } from './pipes.js'
import { type ProcessOptions, startProcess } from './process.js'
import type { Argv } from './programs.js'

export interface RunOptions extends ProcessOptions {
  signal?: AbortSignal
  onOutput?: OnOutput
}

/** Runs a program until it exits. A timeout or an abort kills all that it started; a plain exit leaves that running. */
export async function runProcess(argv: Argv, { signal, onOutput = () => {}, ...options }: RunOptions): Promise<Exit> {
  if (signal?.aborted) throw abortError(signal)
  const process = await startProcess(argv, Pipes.standard(accountOf(options.user), {}, onOutput), options)
  using _ = onAbort(signal, process.kill)
  const exit = await process.exit
  if (signal?.aborted) throw abortError(signal)
  return exit
}

/** What a program prints. Past `maxBytes` it is killed, and there is no `exit`. */
export async function collectOutput(
  argv: Argv,
  { maxBytes, signal, ...options }: ProcessOptions & { maxBytes: number; signal: AbortSignal },
): Promise<{ stdout: string; stderr: string; exit: Exit | undefined }> {
  const chunks = { stdout: [] as Buffer[], stderr: [] as Buffer[] }
  const full = new AbortController()
  let bytes = 0
  const exit = await runProcess(argv, {
    ...options,
    signal: AbortSignal.any([signal, full.signal]),
    onOutput(name, chunk) {
      if (full.signal.aborted) return
      chunks[name].push(chunk)
      bytes += chunk.length
      if (bytes > maxBytes) full.abort()
    },
  }).catch((error) => (full.signal.aborted ? undefined : Promise.reject(error)))
  return { stdout: Buffer.concat(chunks.stdout).toString(), stderr: Buffer.concat(chunks.stderr).toString(), exit }
}
