// Between the copy of a session's source and its first turn: a set-up command, and then its services.
import type { CreateSession } from '../protocol/api.js'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import type { SetUp } from '../protocol/template-api.js'
import { execute, Log } from '../sandboxes/execute.js'
import type { Plan } from '../sandboxes/factory.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import { startUp } from '../sandboxes/services.js'
import type { Shelf } from '../sandboxes/shelf.js'

const SET_UP_MS = 3_600_000

/** A session that has been set up in the same way before begins with a copy of the disk that this gave. */
export function planSetUp(
  plan: Plan,
  { dir, setup, services = {} }: Pick<CreateSession, 'dir' | 'setup' | 'services'>,
  shelf: Shelf,
): Plan {
  if (!setup && Object.keys(services).length === 0) return plan
  const { project, backend, templateDigest, templateVersion, originId, diskMiB, sudo, envs } = plan.record
  // With the folder, since a set-up command runs a repository's own code, and one must not leave files for another.
  const inputs = [
    'set-up',
    dir,
    setup?.command,
    setup?.cacheKey,
    backend,
    templateDigest,
    templateVersion,
    originId,
    diskMiB,
    sudo,
    envs,
  ]
  const cached = setup?.cacheKey === undefined ? undefined : shelf.find(project, inputs)
  const titled = Object.entries(services).map(([name, service]) => [`The service ${name}`, service])
  const pending = { setup, inputs, isCached: cached !== undefined, services: Object.fromEntries(titled) }
  return { record: { ...plan.record, pending }, origin: cached ?? plan.origin }
}

/** Progress goes to whoever holds the sandbox. */
export async function setUp(sandbox: Sandbox, shelf: Shelf, signal: AbortSignal): Promise<void> {
  const { pending, startup } = sandbox.record
  if (!pending) return
  const { setup, inputs, isCached, services } = pending
  const step = (text: string): void => sandbox.report({ level: 'step', text })
  if (setup) step(`Set-up${isCached ? ' (cached)' : ''}: ${inline(setup.command.trim()).slice(0, 200)}`)
  if (setup && !isCached) {
    await run(sandbox, setup, signal)
    if (setup.cacheKey !== undefined) await shelf.keep(sandbox, inputs, { memory: false })
  }
  for (const [title, service] of Object.entries(services)) {
    step(`${title} is starting`)
    await startUp(sandbox.guest, { services: { [title]: service } }, signal)
  }
  sandbox.stored.update({ pending: undefined, startup: { services: { ...startup?.services, ...services } } })
}

async function run(sandbox: Sandbox, { command, timeoutMs = SET_UP_MS }: SetUp, signal: AbortSignal): Promise<void> {
  const log = new Log(sandbox.report)
  const request = { command: `set -e\n${command}`, timeoutMs, background: true }
  const { exitCode, timedOut, pid } = await execute(sandbox.guest, request, { signal, onOutput: log.onOutput })
  const output = log.end()
  // What it left running would be there in this session, and not in the next.
  await sandbox.call('commands.kill', { pid }, { signal })
  if (exitCode === 0) return
  const [refusal] = sandbox.egress.info.blocked
  const problem = timedOut ? `took more than ${timeoutMs / 1000} s` : `exited with code ${exitCode}`
  throw new HutchError(
    'build_failed',
    `The set-up command ${problem}.${output}`,
    refusal ? `${refusal.message} ${refusal.hint}` : 'Correct it.',
  )
}
