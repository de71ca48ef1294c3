import { HutchError } from '../../../protocol/errors.js'
import type { BackendName } from '../../../protocol/sandbox-api.js'
import { type GrantFlags, grantOf } from '../../grant.js'
import { createSandbox } from '../../open.js'
import { connect } from './connect.js'
import type { PlaceFlags } from './exec.js'
import { attachTerminal } from './screen.js'

/** A shell's own sandbox is renewed while it is open, and so is not left for long if this process is killed. */
const LIFETIME_MS = 60 * 60_000
const RENEWAL_MS = 60_000

export async function shell(
  id: string | undefined,
  flags: PlaceFlags & GrantFlags & { backend?: BackendName; template?: string },
): Promise<void> {
  const { backend, template, env: envs, workdir: cwd, user } = flags
  if (id !== undefined && (backend || template)) {
    const what = backend ? 'backend' : 'template'
    throw new HutchError('invalid_argument', `That sandbox has its ${what} already.`, `Leave out the id or --${what}.`)
  }
  if (id !== undefined && (flags.allow || flags.secret)) {
    throw new HutchError(
      'invalid_argument',
      'That sandbox has its rules already.',
      '"hutch sandbox allow" changes them.',
    )
  }
  await using sandbox = await (id === undefined
    ? createSandbox({ backend, template, timeoutMs: LIFETIME_MS, ...grantOf(flags) })
    : connect(id))
  if (id === undefined) setInterval(() => sandbox.setTimeout(LIFETIME_MS).catch(() => {}), RENEWAL_MS).unref()
  process.exitCode = (await attachTerminal(sandbox, { envs, cwd, user })).exitCode
}
