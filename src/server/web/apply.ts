// A browser cannot write to the owner's folder, and the daemon does not. It starts a client that does.
import { spawn } from 'node:child_process'
import { text } from 'node:stream/consumers'
import type { Applied } from '../../protocol/diff-api.js'
import { type ErrorData, HutchError } from '../../protocol/errors.js'

export interface ApplyOrder {
  sessionId: string
  id: string
  branch?: string | undefined
}

/** It runs to its end even if the browser leaves, so that no folder is left half changed. */
export async function applyByClient(program: string, home: string, order: ApplyOrder): Promise<Applied> {
  const { HUTCH_URL: _, HUTCH_API_KEY: __, ...env } = process.env
  const child = spawn(process.execPath, [program, JSON.stringify(order)], {
    ...{ env: { ...env, HUTCH_HOME: home }, detached: true },
    stdio: ['ignore', 'pipe', 'inherit'],
  }).on('error', () => {})
  const outcome: { result?: Applied; error?: ErrorData } = JSON.parse((await text(child.stdout)) || '{}')
  if (outcome.result) return outcome.result
  if (outcome.error) throw HutchError.fromJSON(outcome.error)
  throw new HutchError(
    'internal',
    'The program that applies changes has died.',
    'See daemon.log, and check the folder.',
  )
}
